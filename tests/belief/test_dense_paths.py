"""The dense kernels at every awkward size and memory order, against exact fractions."""

import numpy as np
import pytest
from belief import oracle
from belief.marks import compiled
from belief.oracle import assert_same, exact, random_mass

from evifuse.belief import Frame, Mass, combine, conflict, jousselme


def nested(rng, classes, shape):
    """A different chain of sets in each row, with masses over many orders of magnitude."""
    masses = np.zeros((*shape, 2**classes))
    chains = (1 << rng.random((*shape, classes)).argsort()).cumsum(axis=-1)
    np.put_along_axis(masses, chains, 10 ** rng.uniform(-15, 0, chains.shape), -1)
    return masses / masses.sum(axis=-1, keepdims=True)


def scattered(rng, classes, shape):
    """A few unrelated sets in each row, the empty one among them at times."""
    masses = nested(rng, classes, shape)
    masses[..., :-1] = rng.permuted(masses[..., :-1], axis=-1)
    return masses


def assert_exact(sources, where=None):
    fused, clash = combine(sources, where=where), conflict(sources, where=where)
    for row in range(len(fused)):
        kept = sources[:, row] if where is None else sources[where[row], row]
        masses = [exact(mass) for mass in [Mass.vacuous(fused.frame), *kept]]
        assert_same(fused[row], oracle.dempster(masses))
        assert clash[row] == pytest.approx(float(oracle.conflict(masses)), rel=1e-9, abs=0)


@pytest.mark.parametrize("classes", [1, 2, 3, 5, 6, 9])
@pytest.mark.parametrize("draw", [nested, scattered])
@pytest.mark.parametrize("order", "CF")
def test_few_focal_sets_keep_their_digits_and_their_zeros(classes, draw, order):
    rng = np.random.default_rng(classes)
    array = np.asarray(draw(rng, classes, (3, 11)), order=order)
    sources = Mass.from_dense(Frame(range(classes)), array, check=False)
    assert_exact(sources)
    assert_exact(sources, where=rng.random((11, 3)) < 0.5)


def test_full_rows_among_nested_ones():
    rng = np.random.default_rng(0)
    array = nested(rng, 6, (2, 9))
    array[1, ::3] = rng.dirichlet(np.ones(64), 3)
    assert_exact(Mass.from_dense(Frame(range(6)), array))


@pytest.mark.parametrize("classes", [3, 6, 14])
@compiled
def test_full_masses_of_every_magnitude(classes):
    array = 10 ** np.random.default_rng(0).uniform(-30, 0, (2, 2**classes))
    sources = Mass.from_dense(Frame(range(classes)), array / array.sum(axis=1, keepdims=True))
    (a, b), fused, sets = sources.values, combine(sources).values, np.arange(2**classes)
    for target in (1, 3, 5, 6):
        above = sets[sets & target == target]
        product = sum(a[one] * b[above[above & one == target]].sum() for one in above)
        assert fused[target] / fused[-1] == pytest.approx(product / a[-1] / b[-1], rel=1e-9, abs=0)


@compiled
def test_nested_masses_on_twenty_classes():
    assert_exact(Mass.from_dense(Frame(range(20)), nested(np.random.default_rng(0), 20, (2, 1))))


@compiled
def test_full_masses_on_twenty_classes():
    sources = random_mass(np.random.default_rng(0), Frame(range(20)), "dense", (2,))
    with_last_class = sources.values[:, 2**19 :].sum(axis=1).prod() / (1 - conflict(sources))
    assert combine(sources).values[2**19 :].sum() == pytest.approx(with_last_class)


def test_a_thousand_classes_with_few_focal_sets():
    frame = Frame(range(1000))
    sets = [tuple(range(start, start + 300)) for start in (0, 200, 450, 700)]
    sources = [Mass.from_dict(frame, {s: 0.7, 999: 1e-15, frame: 0.3}) for s in sets]
    masses = [exact(source) for source in sources]
    assert_same(combine(sources), oracle.dempster(masses))
    assert_same(combine(sources[:2]), oracle.dempster(masses[:2]))
    assert conflict(sources) == pytest.approx(float(oracle.conflict(masses)))
    assert jousselme(*sources[:2]) == pytest.approx(oracle.jousselme(*masses[:2]))


@pytest.mark.parametrize("classes", [1, 2, 3, 4, 7, 20])
@compiled
def test_jousselme_without_a_matrix(classes):
    rows = 1 if classes == 20 else 11
    array = scattered(np.random.default_rng(0), classes, (2, rows))
    a, b = Mass.from_dense(Frame(range(classes)), array)
    expected = [oracle.jousselme(exact(x), exact(y)) for x, y in zip(a, b, strict=True)]
    assert jousselme(a, b) == pytest.approx(expected, rel=1e-9, abs=0)
    assert not jousselme(a, a).any()


@pytest.mark.parametrize(("kind", "classes"), [("singletons", 4), ("singletons", 38), ("dense", 3)])
@pytest.mark.parametrize("rows", [3, 5, 67, 131])
def test_a_row_in_a_batch_is_as_that_row_alone(kind, classes, rows):
    sources = random_mass(np.random.default_rng(0), Frame(range(classes)), kind, (rows, 2))
    alone = [combine(list(row)).values for row in sources]
    np.testing.assert_allclose(combine(sources, axis=1).values, alone, rtol=1e-10)


def test_a_pair_keeps_a_product_that_would_underflow():
    frame = Frame(["a", "b", "c", "d"])
    a = Mass.from_dict(frame, {"a": 1, "c": 1e-200, "d": 1e-170})
    b = Mass.from_dict(frame, {"b": 1, "c": 1e-200, "d": 1e-100})
    assert_same(combine([a, b]), oracle.dempster([exact(a), exact(b)]))


@pytest.mark.parametrize("columns", [3, 5, 40, 2000])
@pytest.mark.parametrize("fault", [np.nan, np.inf, 2.0, -0.5])
@compiled
def test_one_bad_row_is_found_anywhere(columns, fault):
    for row in (0, 255, 256, 402):
        array = np.full((403, columns), 1 / columns)
        array[row, -1] = fault
        array[row, 0] += (1 / columns - fault) * (fault < 0) if np.isfinite(fault) else 0
        with pytest.raises(ValueError, match=f"in row {row} "):
            Mass.from_singletons(Frame(range(columns - 1)), array)
