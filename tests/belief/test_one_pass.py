"""Validation and the operations with no copy, at every awkward size, against plain NumPy."""

import re

import numpy as np
import pytest
from belief.marks import compiled

from evifuse.belief import Frame, Mass, combine, deng_entropy, nonspecificity, one_pass

FAULTS = {"NaN": [np.nan, 0], "negative": [-2, 2], "sum": [0.001, 0], "inf": [np.inf, 0]}


def draw(classes, *shape):
    masses = np.zeros((*shape, 2**classes))
    masses[..., 1:] = np.random.default_rng(classes).dirichlet(np.ones(2**classes - 1), shape)
    return masses


def discounted(masses, reliability):
    ignorance = np.arange(masses.shape[-1]) == masses.shape[-1] - 1
    share = np.asarray(reliability)[..., None]
    return share * masses + (1 - share) * ignorance


@pytest.mark.parametrize("classes", [1, 2, 3, 4, 7, 9])
@pytest.mark.parametrize("shape", [(1,), (3, 0), (2, 1), (3, 13), (8, 2, 9), (19, 150)])
@compiled
def test_results_are_those_of_the_definitions(classes, shape):
    frame, masses = Frame(range(classes)), draw(classes, *shape)
    for axis in np.flatnonzero(shape).tolist():
        mean = masses.mean(axis=axis)
        assert np.allclose(one_pass.average(frame, masses, axis=axis), mean, 1e-14, 0)
        fused = combine(Mass.from_dense(frame, masses), "average", axis=axis)
        assert np.allclose(fused.as_dense(), mean, 1e-14, 0)
    shares = np.random.default_rng(0).random((2, *shape))
    for reliability in (0, 0.8, 1, shares[0], shares):
        result = one_pass.discount(frame, masses, reliability)
        assert np.allclose(result, discounted(masses, reliability), 1e-14, 0)
    bits = np.log2([max(1, subset.bit_count()) for subset in range(2**classes)])
    assert np.allclose(one_pass.nonspecificity(frame, masses), masses @ bits, 1e-14, 0)


@pytest.mark.parametrize("classes", [2, 4, 8])
@pytest.mark.parametrize("fault", FAULTS)
@compiled
def test_a_fault_anywhere_gets_the_constructors_error(classes, fault):
    frame, rng = Frame(range(classes)), np.random.default_rng(0)
    good = draw(classes, 9, 2**14 // 2**classes + 3)
    for source, row in [(0, 0), (8, -1), *rng.integers(good.shape[:2], size=(10, 2))]:
        masses = good.copy()
        masses[source, row, rng.choice(2**classes, 2, replace=False)] += FAULTS[fault]
        with pytest.raises(ValueError, match=rf"\({source}, {row % good.shape[1]}\)") as built:
            Mass.from_dense(frame, masses)
        for call in (one_pass.average, one_pass.nonspecificity):
            with pytest.raises(ValueError, match=re.escape(str(built.value))):
                call(frame, masses)
        for reliability in (0.5, rng.random(good.shape[:2])):
            with pytest.raises(ValueError, match=re.escape(str(built.value))):
                one_pass.discount(frame, masses, reliability)


@pytest.mark.parametrize("columns", [2, 4, 5, 11, 17, 127, 129, 143])
@compiled
def test_every_value_of_every_row_is_checked(columns):
    frame, good = Frame(range(columns - 1)), np.full((19, columns), 1 / columns)
    for row, column in np.ndindex(good.shape):
        masses = good.copy()
        masses[row, [column - 1, column]] += [1, -1]
        with pytest.raises(ValueError, match=f"row {row} hold the negative"):
            Mass.from_singletons(frame, masses)


def test_rounding_is_mended_and_the_input_left_alone():
    frame, rough = Frame(range(4)), draw(4, 3, 50).astype(np.float32).astype(np.float64)
    before, mass = rough.copy(), Mass.from_dense(frame, rough)
    assert np.array_equal(one_pass.average(frame, rough), combine(mass, "average").as_dense())
    assert np.array_equal(one_pass.discount(frame, rough, 0.3), mass.discount(0.3).as_dense())
    assert np.array_equal(one_pass.nonspecificity(frame, rough), nonspecificity(mass))
    assert np.array_equal(rough, before)


def test_mass_on_the_empty_set_is_normalised_away():
    masses = np.tile([0, 0.5, 0, 0.5], (30, 1))
    masses[21] = [0.5, 0.25, 0, 0.25]
    assert one_pass.nonspecificity(Frame(range(2)), masses).tolist() == [0.5] * 30


def test_full_reliability_keeps_a_tiny_mass_on_the_frame():
    masses = np.tile([0, 1, 0, 1e-20], (2000, 1))
    for reliability in (1, np.ones(2000)):
        assert np.array_equal(one_pass.discount(Frame(range(2)), masses, reliability), masses)


def test_entropy_has_the_c_librarys_logarithms_at_every_magnitude():
    rng = np.random.default_rng(0)
    small = np.concatenate([10 ** rng.uniform(-300, 0, 5000), rng.random(5000)])
    masses = np.column_stack([small, 1 - small, 0 * small])
    expected = -small * np.log2(small) - (1 - small) * np.log2(1 - small)
    entropy = deng_entropy(Mass.from_singletons(Frame(range(2)), masses))
    assert np.allclose(entropy, expected, 2e-15, 0)
