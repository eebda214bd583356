"""Compiled lanes against NumPy, at every length of a line."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from evifuse.runtime.lanes import LANES, larger, load, repeat, smaller, store


def mix(a, b, out):
    for start in range(0, a.shape[1], LANES):
        x, y = load(a, 1, start), load(b, 0, start)
        store(out, 1, start, (2 * x - y) / (y * y + 1.5) + repeat(3))
        store(out, 3, start, larger(x, y))
        store(out, 4, start, smaller(x, 0.25))


def beyond(a, out):
    store(out, 0, 0, load(a, 0, 0))


@pytest.mark.parametrize("run", [mix, numba.njit(mix)], ids=["interpreted", "compiled"])
def test_lanes_do_what_numpy_does_and_write_nothing_past_a_line(run):
    rng = np.random.default_rng(0)
    for rows in range(1, 2 * LANES + 2):
        a, b = rng.normal(size=(2, 2, rows)).astype(np.float32)
        a[1, rows // 2], out = np.nan, np.full((6, rows), 7, np.float32)
        run(a, b, out)
        x, y = a[1], b[0]
        assert_allclose(out[1], (2 * x - y) / (y * y + 1.5) + 3, atol=1e-6)
        assert_array_equal(out[3:5], [np.fmax(x, y), np.fmin(x, 0.25)])
        assert (out[[0, 2, 5]] == 7).all()


@pytest.mark.parametrize("run", [beyond, numba.njit(beyond)], ids=["interpreted", "compiled"])
def test_the_lanes_past_a_line_hold_zeros_and_not_the_next_line(run):
    out = np.empty((1, LANES), np.float32)
    run(np.ones((20, 3), np.float32), out)
    assert out[0].tolist() == [1] * 3 + [0] * (LANES - 3)


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="only the compiler checks types")
@pytest.mark.parametrize("matrix", [np.ones((2, 3)), np.ones((2, 3), np.float32, order="F")])
def test_a_matrix_of_another_type_or_order_is_refused(matrix):
    with pytest.raises(numba.TypingError):
        numba.njit(beyond)(matrix, np.empty((1, LANES), np.float32))
