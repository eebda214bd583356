"""The rules against their definitions, in every layout and at the extremes."""

import numpy as np
import pytest
from belief.marks import compiled
from belief.oracle import assert_same, exact, random_mass
from belief.rules.definitions import DEFINITIONS

from evifuse.belief import Frame, Mass, TooLargeError, TotalConflictError, combine, conflict

FRAME = Frame(["a", "b", "c"])
KINDS = ["singletons", "dense", "sparse"]
PCR = ["pcr5", "pcr6", "pcr6_plus"]
NOT_SUBTRACTING = ["conjunctive", "disjunctive", "yager", "dubois_prade", *PCR, "er"]


def suited(rng, frame, kind, shape, rule):
    """A random mass on which the rule is defined."""
    mass = random_mass(rng, frame, kind, shape)
    if rule in ("conjunctive", "disjunctive", "yager", "cautious", "er"):
        return mass
    masses = mass.as_dict() | ({(): rng.random(shape) + 0.1} if rule == "bold" else {(): 0})
    total = sum(masses.values())
    return Mass.from_dict(frame, {a: x / total for a, x in masses.items() if a or rule == "bold"})


def check(fused, sources, rule, **tolerance):
    expected = DEFINITIONS[rule]([exact(mass) for mass in sources], frozenset(fused.frame))
    assert_same(fused, expected, **({"atol": 1e-13} if rule in ("cautious", "bold") else tolerance))


@pytest.mark.parametrize("rule", DEFINITIONS)
@pytest.mark.parametrize("kinds", [*([kind] * 3 for kind in KINDS), [*KINDS, "sparse"]], ids=str)
@pytest.mark.parametrize("classes", [1, 2, 3])
def test_a_rule_matches_its_definition_on_the_sources_kept(rule, kinds, classes):
    rng, frame = np.random.default_rng(0), Frame(range(classes))
    sources = [suited(rng, frame, kind, (5,), rule) for kind in kinds]
    where = np.array([[0, 0, 0, 0], [0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 1, 1], [1, 1, 1, 1]], bool)
    where = where[:, : len(kinds)]
    fused = combine(sources, rule, where=where)
    assert_same(fused[0], Mass.vacuous(frame))
    for row in range(1, 5):
        check(fused[row], [sources[s][row] for s in np.flatnonzero(where[row])], rule)
    stacked = Mass.stack(sources, axis=1)
    np.testing.assert_allclose(
        combine(stacked, rule, axis=1, where=where).as_dense(), fused.as_dense(), atol=1e-13
    )
    assert_same(combine(stacked, rule, axis=1)[4], fused[4], atol=1e-13)


@pytest.mark.parametrize("rule", DEFINITIONS)
@pytest.mark.parametrize("kind", KINDS)
@compiled
def test_a_long_batch_equals_its_rows_and_ignores_what_is_left_out(rule, kind):
    rng = np.random.default_rng(1)
    mass = suited(rng, FRAME, kind, (20_001, 3), rule)
    where = rng.random(mass.shape) < 0.8
    spoiled = Mass(FRAME, mass.layout, np.where(where[..., None], mass.values, np.nan))
    fused = combine(spoiled, rule, axis=1, where=where)
    np.testing.assert_allclose(fused.values.sum(axis=-1), 1)
    for row in (0, 65, 10_007, 20_000):
        assert_same(fused[row], combine(mass[row, where[row]], rule), atol=1e-13)
    assert combine(mass[:0], rule, axis=1).shape == (0,)
    assert_same(combine(mass[0, :0], rule), Mass.vacuous(FRAME))


@pytest.mark.parametrize("rule", ["conjunctive", "disjunctive", "yager", "er"])
def test_many_sets_keep_tiny_masses_through_the_transforms(rule):
    values = np.random.default_rng(2).dirichlet(np.ones(32), (2, 3))
    values[:, 1, [0, 1, 15, 23, 27, 29, 30]] *= 1e-15
    sources = Mass.from_dense(Frame(range(5)), values / values.sum(axis=-1, keepdims=True))
    fused = combine(sources, rule, where=[[True, True], [True, True], [False, True]])
    for row, kept in enumerate([slice(None), slice(None), slice(1, None)]):
        check(fused[row], sources[kept, row], rule)


@pytest.mark.parametrize("rule", NOT_SUBTRACTING)
@pytest.mark.parametrize("other", ["b", ("b", "c")])
def test_masses_of_1e_15_keep_their_digits(rule, other):
    sources = [
        Mass.from_dict(FRAME, {"a": 1 - 2e-15, other: 1e-15, FRAME: 1e-15}),
        Mass.from_dict(FRAME, {"a": 1 - 4e-15, "c": 1e-15, FRAME: 3e-15}),
        Mass.from_dict(FRAME, {"a": 1e-15, FRAME: 1 - 1e-15}),
    ]
    check(combine(sources, rule), sources, rule)


@pytest.mark.parametrize("other", ["b", ("b", "c")])
@compiled
def test_ten_thousand_sources(other):
    weak = [Mass.from_dict(FRAME, {a: 1e-4, FRAME: 1 - 1e-4}) for a in ("a", other)]
    sources, silent = Mass.stack(weak * 5000), (1 - 1e-4) ** 5000
    lone, clash = silent * (1 - silent), (1 - silent) ** 2
    assert combine(sources, "conjunctive").mass(()) == pytest.approx(clash, rel=1e-9)
    assert combine(sources, "yager").mass(other) == pytest.approx(lone, rel=1e-9)
    assert combine(sources, "dubois_prade").mass(FRAME) == pytest.approx(clash + silent**2)
    assert combine(sources, "disjunctive").mass(FRAME) == pytest.approx(1)
    assert_same(combine(sources, "cautious"), combine(weak, "conjunctive"), atol=1e-15)
    late = [Mass.from_dict(FRAME, {a: 0.99, FRAME: 0.01}) for a in ("a", other)]
    for rule in ("deng", "er"):
        fused = combine(Mass.stack([late[0]] * 400 + [late[1]] * 401), rule)
        assert fused.mass(other) > fused.mass("a")


def test_cautious_with_almost_no_ignorance():
    sources = [Mass.from_dict(FRAME, {a: 1 - 1e-15, FRAME: 1e-15}) for a in ("a", "b", "a")]
    assert_same(combine(sources, "cautious"), combine(sources[:2], "conjunctive"))


@pytest.mark.parametrize("rule", DEFINITIONS)
def test_a_thousand_classes_act_as_the_groups_that_the_sets_tell_apart(rule):
    large, groups = Frame(range(1000)), {"a": range(500), "b": [500], "c": range(501, 1000)}
    rng = np.random.default_rng(3)
    small = [suited(rng, FRAME, "sparse", (), rule) for _ in range(3)]

    def refined(mass):
        sets = {tuple(i for x in a for i in groups[x]): v for a, v in mass.as_dict().items()}
        return Mass.from_dict(large, sets)

    sources = [refined(mass) for mass in small]
    if rule in ("deng", "yuan"):  # Their weights depend on the sizes of the sets.
        check(combine(sources, rule), sources, rule)
    else:
        assert_same(combine(sources, rule), refined(combine(small, rule)), atol=1e-13)


@compiled
def test_a_thousand_singletons():
    frame = Frame(range(1000))
    sources = random_mass(np.random.default_rng(4), frame, "singletons", (2,))
    a, b = sources.values
    assert combine(sources, "conjunctive").mass(()) == pytest.approx(conflict(sources))
    agreed = a[0] * b[0] + a[0] * b[-1] + a[-1] * b[0]
    returned = sum((x[0] ** 2 * y[1:-1] / (x[0] + y[1:-1])).sum() for x, y in [(a, b), (b, a)])
    assert combine(sources, "pcr6").mass(0) == pytest.approx(agreed + returned)
    assert_same(combine([sources[0]] * 3, "cautious"), sources[0], atol=1e-13)


def test_weights():
    sources = random_mass(np.random.default_rng(5), FRAME, "sparse", (3,))
    expected = DEFINITIONS["er"]([exact(mass) for mass in sources], frozenset(FRAME), [3, 1, 2])
    assert_same(combine(sources, "er", weights=[3, 1, 2]), expected)
    assert_same(combine(sources, "er", weights=[0, 7, 0]), sources[1])
    for rule in ("er", "deng", "yuan"):
        assert_same(combine(sources, rule, weights=[0, 0, 0]), Mass.vacuous(FRAME))


@pytest.mark.parametrize("rule", ["deng", "yuan", "er", *PCR])
def test_certain_sources_that_share_nothing_count_equally(rule):
    fused = combine([Mass.from_dict(FRAME, {label: 1}) for label in FRAME], rule)
    np.testing.assert_allclose(fused.class_beliefs(), 1 / 3)


def test_total_conflict_under_evidential_reasoning():
    nothing = Mass.from_dict(FRAME, {(): [0, 1], "a": [1, 0]})
    with pytest.raises(TotalConflictError, match="row 1"):
        combine([nothing, nothing], "er")
    assert combine([nothing, nothing], "er", on_conflict="ignorance").mass(FRAME)[1] == 1


@pytest.mark.parametrize(
    ("rule", "masses", "cause"),
    [
        ("cautious", {"a": [0.5, 1], FRAME: [0.5, 0]}, "no mass on the whole frame"),
        ("bold", {"a": [0.5, 1], (): [0.5, 0]}, "no mass on the empty set"),
        ("pcr6", {"a": [1, 0.5], (): [0, 0.5]}, "mass on the empty set"),
        ("dubois_prade", {"a": [1, 0.5], (): [0, 0.5]}, "mass on the empty set"),
    ],
)
def test_an_undefined_rule_names_the_source_unless_it_is_left_out(rule, masses, cause):
    mass = Mass.from_dict(FRAME, masses)
    with pytest.raises(ValueError, match=f"source 1 in row 1 has {cause}"):
        combine([mass[0], mass], rule)
    fused = combine([mass[0], mass], rule, where=[[True, True], [True, False]])
    assert_same(fused[1], mass[0], atol=1e-15)


@pytest.mark.parametrize("rule", [*PCR, "disjunctive", "dubois_prade"])
@pytest.mark.parametrize("classes", [40, 1000])
def test_what_would_explode_is_refused(rule, classes):
    sources = random_mass(np.random.default_rng(6), Frame(range(classes)), "singletons", (30,))
    with pytest.raises(TooLargeError, match=r"\d products.*rule="):
        combine(sources, rule)
    assert_same(combine(sources, rule, where=np.arange(30) == 7), sources[7])


def test_too_many_intersections_are_refused():
    frame = Frame(range(30))
    mass = Mass.from_dict(frame, {frame: 0.4} | {frozenset(frame) - {i}: 0.02 for i in frame})
    with pytest.raises(TooLargeError, match="intersections"):
        combine([mass, mass], "cautious")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rule", ["average", "murphy"])
@compiled
def test_means_of_long_batches_equal_those_of_their_rows(kind, rule):
    sources = random_mass(np.random.default_rng(7), FRAME, kind, (3, 20_001))
    fused = combine(list(sources), rule)
    for row in (0, 20_000):
        assert_same(fused[row], combine(sources[:, row], rule))


def test_a_result_too_large_for_memory_is_refused():
    source = random_mass(np.random.default_rng(8), Frame(range(16)), "singletons", (20_000,))
    with pytest.raises(TooLargeError, match="fewer rows"):
        combine([source] * 8, "disjunctive")
