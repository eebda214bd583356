"""Every rule and measure, in every layout, against the oracle."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from belief import oracle
from belief.marks import compiled
from belief.oracle import assert_same, exact, random_mass

from evifuse.belief import Frame, Mass, combine, conflict, jousselme, support

FRAME = Frame(["a", "b", "c"])
KINDS = ["singletons", "dense", "sparse"]
EXPECTED = {
    "dempster": oracle.dempster,
    "average": lambda masses: oracle.average(masses, [1] * len(masses)),
    "murphy": lambda masses: oracle.dempster([EXPECTED["average"](masses)] * len(masses)),
    "credibility": oracle.credibility,
}


@pytest.fixture(params=[*KINDS, "mixed"])
def kinds(request):
    return [*KINDS, "sparse"] if request.param == "mixed" else [request.param] * 4


@pytest.fixture(params=[1, 2, 4])
def case(request, kinds):
    """Four sources of six rows, and rows that keep none, one, some and all of them."""
    rng = np.random.default_rng(0)
    frame = Frame(range(request.param))
    where = rng.random((6, 4)) < 0.7
    where[:3] = [[False] * 4, [False, True, False, False], [True] * 4]
    sources = [random_mass(rng, frame, kind, (6,)) for kind in kinds]
    rows = [[exact(sources[s][row]) for s in np.flatnonzero(where[row])] for row in range(6)]
    return sources, where, rows


@pytest.mark.parametrize("rule", EXPECTED)
def test_rule_matches_the_oracle(case, rule):
    sources, where, rows = case
    for fused in (
        combine(sources, rule, where=where),
        combine(Mass.stack(sources, axis=1), rule, axis=-1, where=where),
    ):
        assert_same(fused[0], Mass.vacuous(fused.frame))
        for row in range(1, 6):
            assert_same(fused[row], EXPECTED[rule](rows[row]))


def test_measures_match_the_oracle(case):
    sources, where, rows = case
    clash, supports = conflict(sources, where=where), support(sources, where=where)
    assert clash[0] == 0
    assert not supports[~where].any()
    for row, masses in list(enumerate(rows))[1:]:
        assert clash[row] == pytest.approx(float(oracle.conflict(masses)), rel=1e-9, abs=0)
        expected = [sum(1 - oracle.jousselme(a, b) for b in masses) - 1 for a in masses]
        assert supports[row, where[row]] == pytest.approx(expected)
    assert jousselme(*sources[:2])[2] == pytest.approx(oracle.jousselme(*rows[2][:2]))


def test_weights_are_renormalised_over_the_sources_kept(case):
    sources, where, rows = case
    weights = np.array([3.0, 1.0, 0.5, 2.0])
    fused = combine(sources, "average", weights=weights, where=where)
    for row in range(1, 6):
        assert_same(fused[row], oracle.average(rows[row], weights[where[row]]))
    assert_same(combine(sources, "average", weights=np.zeros(4))[3], Mass.vacuous(fused.frame))


def test_self_combine_matches_the_oracle(case):
    mass, copies = case[0][0], [0, 1, 2, 3, 8, 13]
    fused = mass.self_combine(copies)
    assert_same(fused[0], Mass.vacuous(mass.frame))
    for row in range(1, 6):
        assert_same(fused[row], oracle.dempster([exact(mass[row])] * copies[row]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("copies", [1, 2, 5])
def test_credibility_of_one_or_identical_sources_is_that_source(kind, copies):
    mass = random_mass(np.random.default_rng(1), FRAME, kind)
    assert_same(combine([mass] * copies, "credibility"), mass)
    assert jousselme(mass, mass) == 0


@pytest.mark.parametrize("rule", EXPECTED)
@compiled
def test_no_row_depends_on_its_batch_or_on_memory_order(rule):
    rng = np.random.default_rng(2)
    values = rng.dirichlet(np.ones(4), (30_001, 5))
    where = rng.random((30_001, 5)) < 0.8
    values[~where] = np.nan  # What is left out is never used.
    rows_innermost = np.ascontiguousarray(values.transpose(1, 2, 0)).transpose(2, 0, 1)

    def fuse(array, rows=slice(None)):
        mass = Mass.from_singletons(FRAME, array[rows], check=False)
        return combine(mass, rule, axis=1, where=where[rows]).pignistic()

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(fuse, [values, rows_innermost, np.asfortranarray(values)])
    assert np.isfinite(first).all()
    for other in others:
        np.testing.assert_allclose(other, first, rtol=1e-12)
    for rows in (slice(223, 225), slice(30_000, None), slice(None, None, -997)):
        np.testing.assert_allclose(fuse(values, rows), first[rows], rtol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
@compiled
def test_a_long_batch_equals_its_rows(kind):
    rng = np.random.default_rng(3)
    sources = [random_mass(rng, FRAME, kind, (40_000,)) for _ in range(3)]
    fused = combine(sources)
    for row in (0, 20_011, 39_999):
        assert_same(fused[row], oracle.dempster([exact(source[row]) for source in sources]))


@pytest.mark.parametrize("rule", EXPECTED)
@pytest.mark.parametrize("kind", KINDS)
def test_batches_broadcast_and_may_be_empty(rule, kind):
    rng = np.random.default_rng(4)
    one, column, row, none = (random_mass(rng, FRAME, kind, s) for s in [(), (2, 1), (3,), (0,)])
    fused = combine([one, column, row], rule)
    assert fused.shape == (2, 3)
    assert_same(fused[1, 2], combine([one, column[1, 0], row[2]], rule))
    assert combine([one, none], rule).pignistic().shape == (0, 3)
    assert_same(combine(none, rule), Mass.vacuous(FRAME))


def test_a_thousand_classes_with_few_focal_sets():
    frame = Frame(range(1000))
    sources = [
        Mass.from_dict(frame, {range(500): 0.6, (998, 999): 0.3, frame: 0.1}),
        Mass.from_dict(frame, {range(499, 999): 0.5, 3: 0.2, frame: 0.3}),
        Mass.from_dict(frame, {499: 0.5, frame: 0.5}),
    ]
    masses = [exact(source) for source in sources]
    assert_same(combine(sources), oracle.dempster(masses))
    assert combine(sources).pignistic().argmax() == 499
    assert conflict(sources) == pytest.approx(float(oracle.conflict(masses)))
    assert jousselme(*sources[1:]) == pytest.approx(oracle.jousselme(*masses[1:]))
    assert sources[0].belief(range(900)) == 0.6
    assert sources[0].plausibility(999) == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "Dempster"}, "choose from dempster"),
        ({"on_conflict": "skip"}, "on_conflict must be"),
        ({"weights": [1, 2]}, "takes no weights"),
        ({"rule": "average", "weights": [1, -2]}, r"weights\[1\] is -2"),
        ({"rule": "average", "weights": [np.nan, 1]}, r"weights\[0\] is nan"),
        ({"rule": "average", "weights": [1, 2, 3]}, "runs over the 2 sources"),
        ({"where": [0, 1]}, "must hold booleans"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        combine([Mass.vacuous(FRAME)] * 2, **options)


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ([], "at least one"),
        (Mass.vacuous(FRAME), "no axis of sources"),
        ([Mass.vacuous(FRAME), {"a": 1}], "item 1 is a dict"),
        ([Mass.vacuous(FRAME), Mass.vacuous(Frame(["c", "b", "a"]))], "same order"),
        ([Mass.vacuous(FRAME, 2), Mass.vacuous(FRAME, 3)], "do not broadcast"),
    ],
)
def test_bad_sources_are_named(sources, message):
    with pytest.raises(ValueError, match=message):
        combine(sources)
