"""Every function on awkward shapes and wrong arguments, and the check of a caller's array."""

import numpy as np
import pytest
from belief.marks import compiled

from evifuse import belief
from evifuse.belief import RULES, Frame, Mass, combine

FRAME = Frame(list("abcd"))
READINGS = [
    belief.decide,
    belief.deng_entropy,
    belief.dsmp,
    belief.expected_costs,
    belief.interval_dominance,
    belief.nonspecificity,
    belief.plausibility_transform,
    belief.strife,
]


@pytest.mark.parametrize(
    "call",
    [
        *READINGS,
        combine,
        lambda mass: belief.condition(mass, "a"),
        lambda mass: belief.fit_discount(mass, ["a"]),
    ],
)
@pytest.mark.parametrize("wrong", [np.full((1, 4), 0.25), None])
def test_what_is_not_a_mass_is_refused(call, wrong):
    with pytest.raises(ValueError, match="not a Mass"):
        call(wrong)


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("classes", [2, 3, 7, 8, 20])
@pytest.mark.parametrize("fault", [np.nan, np.inf, 2.0, -0.5])
def test_a_fault_is_found_in_any_row(copy, classes, fault):
    good = np.random.default_rng(0).dirichlet(np.ones(classes + 1), 19)
    for row in range(len(good)):
        array = good.copy()
        column = row % (classes + 1)
        array[row, column - 1] += array[row, column] + 0.5 if fault < 0 else 0  # Still sums to 1.
        array[row, column] = fault
        with pytest.raises(ValueError, match=f"in row {row} (?!.*rows are invalid)"):
            Mass.from_singletons(Frame(range(classes)), array, copy=copy)


def test_without_a_copy_the_array_is_kept_but_never_mended_in_place():
    array = np.full((20, 5), 0.2)
    assert np.shares_memory(Mass.from_singletons(FRAME, array, copy=False).values, array)
    array[3] *= 1 + 1e-6
    before = array.copy()
    assert Mass.from_singletons(FRAME, array, copy=False).values == pytest.approx(0.2, abs=1e-15)
    assert np.array_equal(array, before)


@pytest.mark.parametrize("classes", [1, 2, 1000])
@pytest.mark.parametrize("rule", RULES)
def test_every_rule_on_every_shape(rule, classes):
    frame, rng = Frame(range(classes)), np.random.default_rng(0)
    sets = [(0,), (classes - 1,), (0, classes // 2), frame.labels, *[()] * (rule == "bold")]
    sets = list(dict.fromkeys(map(frozenset, sets)))

    def draw(*shape):
        columns = np.moveaxis(rng.dirichlet(np.ones(len(sets)), shape), -1, 0)
        return Mass.from_dict(frame, dict(zip(sets, columns, strict=True)))

    one, down, across = draw(), draw(2, 1), draw(3)
    fused = combine([one, down, across], rule)
    assert fused.shape == (2, 3)
    assert fused.values.sum(axis=-1) == pytest.approx(1)
    alone = combine([one, down[1, 0], across[2]], rule)
    assert fused[1, 2].as_dict() == pytest.approx(alone.as_dict())
    assert combine([one], rule).as_dict() == pytest.approx(one.as_dict())
    empty = combine([one, draw(0)], rule)
    assert empty.pignistic().shape == (0, classes)
    assert all(np.size(read(empty)) == 0 for read in READINGS)


@pytest.mark.parametrize("rule", ["cautious", "bold"])
@pytest.mark.parametrize("sets", [("a", "b"), ("a", "ab", "bc"), ("ab", "bc", "acd", "d")])
@pytest.mark.parametrize("dense", [False, True])
def test_rounding_makes_no_focal_set(rule, sets, dense):
    keys = [*map(tuple, sets), FRAME, *[()] * (rule == "bold")]
    columns = np.random.default_rng(0).dirichlet(np.ones(len(keys)), 500).T
    mass = Mass.from_dict(FRAME, dict(zip(keys, columns, strict=True)))
    mass = Mass.from_dense(FRAME, mass.as_dense()) if dense else mass
    assert combine([mass, mass], rule).as_dict().keys() == mass.as_dict().keys()


@pytest.mark.parametrize("classes", [61, 203])
@compiled
def test_many_sets_of_a_large_frame_read_as_each_row_does_alone(classes):
    frame, possibilities = Frame(range(classes)), np.random.default_rng(0).random((30, classes))
    possibilities /= possibilities.max(axis=1, keepdims=True)
    batch = Mass.from_possibilities(frame, possibilities)
    alone = Mass.from_possibilities(frame, possibilities[7])
    assert batch.class_plausibilities() == pytest.approx(possibilities)
    for read in (Mass.pignistic, belief.dsmp, belief.strife, belief.decide):
        assert read(batch)[7] == pytest.approx(read(alone))


def test_rows_cut_from_a_wide_batch_combine_within_the_limits():
    frame, possibilities = Frame(range(100)), np.random.default_rng(0).random((60, 100))
    possibilities /= possibilities.max(axis=1, keepdims=True)
    batch = Mass.from_possibilities(frame, possibilities)
    alone = [Mass.from_possibilities(frame, row) for row in possibilities[:2]]
    assert combine([batch[0], batch[1]]).pignistic() == pytest.approx(combine(alone).pignistic())
    assert belief.jousselme(batch[0], batch[1]) == pytest.approx(belief.jousselme(*alone))


@compiled
def test_support_among_dense_masses_too_wide_for_a_matrix():
    array = np.random.default_rng(0).dirichlet(np.ones(2**13), (3, 2))
    a, b, c = sources = Mass.from_dense(Frame(range(13)), array)
    found = belief.support(sources, where=[[True, True, True], [True, True, False]])
    like_b, like_c = 1 - belief.jousselme(a, b), 1 - belief.jousselme(a, c)
    assert found[:, 0] == pytest.approx(like_b + like_c * [1, 0])
    assert found[1, 2] == 0
