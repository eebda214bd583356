"""Corrections, measures and decisions, against other libraries and their definitions."""

import evidencelib
import numpy as np
import pytest
from belief.marks import compiled
from belief.oracle import assert_same, exact, random_mass
from evtools import corrections, decision, learning, metrics
from evtools.dsvector import DSVector

from evifuse import belief
from evifuse.belief import Frame, Mass, TooLargeError, TotalConflictError

FRAME, LARGE = Frame(list("abcd")), Frame(range(1000))
COSTS = np.random.default_rng(5).random((4, 4))


@pytest.fixture(params=["singletons", "sparse", "dense"])
def batch(request):
    return random_mass(np.random.default_rng(2), FRAME, request.param, 12).normalise()


def in_evtools(batch):
    return [DSVector.from_dense(list(FRAME), row.copy()) for row in batch.as_dense()]


def in_evidencelib(batch):
    frame = evidencelib.Frame.dst(list(FRAME))
    return [frame.mass({"|".join(a): x for a, x in mass.as_dict().items()}) for mass in batch]


def test_contextual_corrections_match_evtools(batch):
    shares, everything = [0.6, 1, 0, 0.3], frozenset(FRAME)
    by_class = {frozenset(x): share for x, share in zip(FRAME, shares, strict=True)}
    by_set = {frozenset("ab"): 0.7, frozenset("cd"): 0.2}
    for given, betas in [(shares, by_class), (by_set, by_set)]:
        expected = [
            corrections.theta_contextual_discount(m, betas).dense for m in in_evtools(batch)
        ]
        np.testing.assert_allclose(
            batch.contextual_discount(given).as_dense(), expected, atol=1e-12
        )
        kept = {everything - context: share for context, share in betas.items()}
        expected = [corrections.contextual_reinforce(m, kept).dense for m in in_evtools(batch)]
        np.testing.assert_allclose(
            batch.contextual_reinforce(given).as_dense(), expected, atol=1e-12
        )


@compiled
def test_corrections_broadcast_and_hold_on_large_batches(batch):
    shares = np.random.default_rng(0).random((6000, 1, 4))
    found = batch.contextual_discount(shares).class_plausibilities()
    np.testing.assert_allclose(found, 1 - shares * (1 - batch.class_plausibilities()))
    many = Mass.concatenate([batch] * 6000)
    np.testing.assert_allclose(many.discount(0.3).values[-12:], batch.discount(0.3).values)


def test_conditioning_and_decombination_are_methods():
    mass = Mass.from_dict(FRAME, {"a": 0.5, ("b", "c"): 0.25, FRAME: 0.25})
    assert mass.condition(["b", "d"]).as_dict() == {("b",): 0.5, ("b", "d"): 0.5}
    other = Mass.from_support(FRAME, ["a", "b"], 0.5)
    assert_same(belief.combine([mass, other]).decombine(other), mass, atol=1e-12)


def test_reinforcement():
    mass = Mass.from_dict(FRAME, {"a": 0.3, ("b", "c"): 0.1, FRAME: 0.6})
    expected = Mass.from_dict(FRAME, {"a": 0.525, ("b", "c"): 0.175, FRAME: 0.3})
    assert_same(mass.reinforce(0.5), expected)
    assert Mass.vacuous(FRAME).reinforce(1).mass(FRAME) == 1


def test_fits_match_evtools(batch):
    labels, peers = list("abcdabcdaaab"), in_evtools(batch)
    assert belief.contour_loss(batch, labels) == pytest.approx(metrics.pl_loss(peers, labels))
    betas = learning.fit_cd(peers, labels)
    expected = [betas[frozenset(x)] for x in FRAME]
    np.testing.assert_allclose(belief.fit_contextual_discount(batch, labels), expected)
    betas = learning.fit_cr(peers, labels)
    expected = [betas[frozenset(FRAME) - {x}] for x in FRAME]
    np.testing.assert_allclose(belief.fit_contextual_reinforce(batch, labels), expected)


def test_a_fitted_discount_recovers_how_often_a_source_is_right():
    frame, labels = Frame([0, 1]), np.r_[np.zeros(80, int), np.ones(20, int)]
    assert belief.fit_discount(Mass.from_support(frame, 0, np.ones(100)), labels) == 0.8
    assert belief.fit_discount(Mass.vacuous(frame, 100), labels) == 1


@pytest.mark.parametrize("name", ["deng_entropy", "nonspecificity", "strife"])
def test_measures_match_evidencelib(batch, name):
    expected = [getattr(mass, name)() for mass in in_evidencelib(batch)]
    np.testing.assert_allclose(getattr(belief, name)(batch), expected)
    assert getattr(belief, name)(batch[3]) == pytest.approx(expected[3])


def test_probabilities_match_peers(batch):
    expected = [list(mass.dsmp(epsilon=0.01).values()) for mass in in_evidencelib(batch)]
    np.testing.assert_allclose(belief.dsmp(batch, 0.01), expected)
    expected = [mass.to_plp() for mass in in_evtools(batch)]
    np.testing.assert_allclose(belief.plausibility_transform(batch), expected)


@pytest.mark.parametrize("costs", [None, COSTS])
@pytest.mark.parametrize(
    ("criterion", "peer"),
    [
        ("pignistic", decision.pignistic_decision),
        ("plausibility", decision.plp_decision),
        ("maximin", decision.maximin),
        ("maximax", decision.maximax),
        ("hurwicz", lambda mass, utilities: decision.hurwicz(mass, utilities, alpha=0.3)),
    ],
)
def test_decisions_match_evtools(batch, criterion, peer, costs):
    expected = [peer(mass, None if costs is None else -costs.T)[0] for mass in in_evtools(batch)]
    assert belief.decide(batch, criterion, costs=costs, pessimism=0.3).tolist() == expected


def test_interval_dominance(batch):
    kept = [set(np.array(FRAME.labels)[row]) for row in belief.interval_dominance(batch)]
    assert kept == [decision.strong_dominance(mass) for mass in in_evtools(batch)]
    lower, upper = belief.expected_costs(batch, COSTS[:, :3])
    for bound, extreme in [(lower, np.min), (upper, np.max)]:
        terms = [
            float(x) * extreme(COSTS[FRAME.positions(list(a)), :3], 0)
            for a, x in exact(batch[0]).items()
        ]
        np.testing.assert_allclose(bound[0], sum(terms))
    expected = lower <= upper.min(1, keepdims=True)
    np.testing.assert_array_equal(belief.interval_dominance(batch, COSTS[:, :3]), expected)
    np.testing.assert_allclose(
        belief.expected_costs(batch), belief.expected_costs(batch, 1 - np.eye(4)), atol=1e-12
    )


def test_a_tie_keeps_both_classes():
    mass = Mass.from_probabilities(FRAME, [0.4, 0.4, 0.2, 0])
    assert belief.interval_dominance(mass).tolist() == [True, True, False, False]


def test_set_utilities_match_evtools():
    rng = np.random.default_rng(0)
    sets, labels = rng.random((50, 4)) < 0.5, rng.choice(FRAME.labels, 50)
    named = [frozenset(np.array(FRAME.labels)[row]) for row in sets]
    assert belief.u65(sets, labels, FRAME) == pytest.approx(metrics.mean_u65(named, labels))
    assert belief.u80(sets, FRAME.positions(labels)) == pytest.approx(
        metrics.mean_u80(named, labels)
    )


FUNCTIONS = [
    belief.deng_entropy,
    belief.nonspecificity,
    belief.strife,
    belief.dsmp,
    belief.plausibility_transform,
    belief.decide,
    belief.interval_dominance,
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_empty_set_is_normalised_away_or_refused(function):
    mass = random_mass(np.random.default_rng(0), FRAME, "dense", (2, 3))
    np.testing.assert_allclose(function(mass), function(mass.normalise()))
    assert len(function(mass[:0])) == 0
    with pytest.raises(TotalConflictError, match="row 1"):
        function(Mass.from_support(FRAME, [], [0.5, 1]))


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("classes", [1, 5, 70])
def test_the_singleton_path_equals_the_general_one(function, classes):
    mass = random_mass(np.random.default_rng(0), Frame(range(classes)), "singletons", 3)
    general = Mass.from_dict(mass.frame, mass.as_dict() | {(): 0})
    np.testing.assert_allclose(function(mass), function(general), atol=1e-12)


def test_wide_dense_masses_follow_the_definitions():
    mass = random_mass(np.random.default_rng(0), Frame(range(10)), "dense", 2)
    plausibilities = [mass.plausibility(x) for x in mass.frame]
    np.testing.assert_allclose(mass.class_plausibilities().T, plausibilities)
    sets = mass.normalise().as_dict()
    shares = [sum(m / len(a) for a, m in sets.items() if x in a) for x in mass.frame]
    np.testing.assert_allclose(mass.pignistic().T, shares)


def test_a_thousand_classes():
    mass = Mass.from_dict(LARGE, {7: 0.25, (8, 999): 0.5, LARGE: 0.25})
    assert belief.deng_entropy(mass) == pytest.approx(1.5 + 0.5 * np.log2(3) + 250)
    assert [belief.decide(mass, rule) for rule in ("maximin", "maximax")] == [7, 8]
    assert mass.contextual_discount({3: 0.5}).plausibility(3) == 0.625
    with pytest.raises(TooLargeError, match="1,000 uncertain classes"):
        mass.contextual_discount(np.full(1000, 0.9))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.contextual_discount([[1] * 4, [1, 1, 2, 1]]), "2.0 in row 1"),
        (lambda m: m.reinforce([0, np.nan]), "nan in row 1"),
        (lambda m: belief.fit_discount(m, ["a", None]), "None in row 1"),
        (lambda m: belief.fit_discount(m, ["a"]), "one for each row"),
        (lambda m: belief.decide(m, "best"), "criterion must be one of"),
        (lambda m: belief.decide(m, costs=np.ones((3, 4))), "each of the 4 classes"),
        (lambda m: belief.decide(m, costs=[[0], [np.inf], [0], [0]]), "finite.* row 1"),
        (lambda m: belief.u65(m.pignistic(), [0, 1]), "booleans"),
        (lambda m: belief.u65(np.eye(2, dtype=bool), np.array([0, 2])), "2 in row 1"),
    ],
)
def test_bad_input_is_located(call, message):
    with pytest.raises(ValueError, match=message):
        call(Mass.vacuous(FRAME, 2))


def test_a_frame_of_one_class_is_corrected_once():
    assert Mass.vacuous(Frame(["a"])).contextual_reinforce([0.3]).mass("a") == pytest.approx(0.3)
