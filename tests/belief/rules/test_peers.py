"""The rules against other libraries, on random masses."""

import evidencelib
import numpy as np
import pytest
from belief.oracle import random_mass
from evtools import combinations
from evtools.dsvector import DSVector

from evifuse.belief import Frame, Mass, combine, condition, conflict, decombine, jousselme

FRAME = Frame(["a", "b", "c", "d"])
SEEDS = range(4)


def vector(mass):
    return DSVector.from_dense(list(FRAME), mass.as_dense().copy())


def assert_dense(mass, expected):
    np.testing.assert_allclose(mass.as_dense(), expected, atol=1e-11)


@pytest.mark.parametrize("rule", ["yager", "dubois_prade", "pcr5", "pcr6", "pcr6_plus"])
@pytest.mark.parametrize("kind", ["singletons", "sparse"])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_evidencelib(rule, kind, count):
    rng = np.random.default_rng(count)
    sources = [random_mass(rng, FRAME, kind) for _ in range(count)]
    frame = evidencelib.Frame.dst(list(FRAME))
    first, *others = (
        frame.mass({"|".join(a): x for a, x in mass.as_dict().items()}) for mass in sources
    )
    expected = np.zeros(16)
    for name, value in getattr(first, rule)(*others).items():
        expected[FRAME.encode(str(name).replace(" ", "").split("|"))] = value
    assert_dense(combine(sources, rule), expected)


@pytest.mark.parametrize(
    ("rule", "theirs", "kind"),
    [
        *(
            (rule, theirs, kind)
            for rule, theirs in [("conjunctive", "crc"), ("disjunctive", "drc"), ("cautious",) * 2]
            for kind in ("singletons", "sparse", "dense")
        ),
        ("bold", "bold", "dense"),
    ],
)
@pytest.mark.parametrize("seed", SEEDS)
def test_evtools(rule, theirs, kind, seed):
    rng, fuse = np.random.default_rng(seed), getattr(combinations, theirs)
    # evtools takes less than 1e-8 on the frame for none, even midway through a fold.
    a, b, c = (random_mass(rng, FRAME, kind).discount(0.7) for _ in range(3))
    assert_dense(combine([a, b, c], rule), fuse(fuse(vector(a), vector(b)), vector(c)).dense)


@pytest.mark.parametrize("seed", SEEDS)
def test_evtools_conditions_and_decombines_alike(seed):
    a, b = random_mass(np.random.default_rng(seed), FRAME, "dense", (2,))
    expected = combinations.condition(vector(a), frozenset("ac")).dense
    assert_dense(condition(a, ("a", "c"), normalise=False), expected)
    for rule, theirs in [("conjunctive", "decombine_crc"), ("disjunctive", "decombine_drc")]:
        both = combine([a, b], rule)
        expected = getattr(combinations, theirs)(vector(both), vector(b)).dense
        assert_dense(decombine(both, b, rule), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_ertool(seed):
    from ertool import er  # It takes seconds to load, which every worker would pay.

    rng = np.random.default_rng(seed)
    values, weights = rng.dirichlet(np.ones(5), 6), rng.random(6)
    fused = combine(Mass.from_singletons(FRAME, values), "er", weights=weights)
    expected = er.er_algorithm(weights, values[:, :-1], 6, 4, round=15)
    np.testing.assert_allclose(fused.as_singletons(), expected, atol=1e-12)


@pytest.mark.parametrize("kind", ["singletons", "sparse"])
@pytest.mark.parametrize("seed", range(5))
def test_evidencelib_on_what_dempsters_rule_gives(kind, seed):
    rng, frame = np.random.default_rng(seed), Frame(list("ABCD"))
    ours = [random_mass(rng, frame, kind) for _ in range(3)]
    their_frame = evidencelib.Frame.dst(frame.labels)
    theirs = [their_frame.mass({"|".join(a): x for a, x in m.as_dict().items()}) for m in ours]
    fused, expected = combine(ours), theirs[0].dempster(*theirs[1:])
    for labels in map(frame.decode, range(1, 16)):
        name = "|".join(labels)
        assert fused.mass(labels) == pytest.approx(expected.mass(name))
        assert fused.belief(labels) == pytest.approx(expected.belief(name))
        assert fused.plausibility(labels) == pytest.approx(expected.plausibility(name))
    assert dict(zip(frame, fused.pignistic(), strict=True)) == pytest.approx(expected.pignistic())
    assert conflict(ours) == pytest.approx(theirs[0].smets(*theirs[1:]).conflict)
    assert jousselme(*ours[:2]) == pytest.approx(theirs[0].jousselme_distance(theirs[1]))
