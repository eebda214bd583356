"""The laws that the rules, conditioning and decombination obey."""

from functools import partial

import numpy as np
import pytest
from belief import oracle
from hypothesis import given, settings
from hypothesis import strategies as st

from evifuse.belief import RULES, Frame, Mass, TotalConflictError, combine, condition, decombine

FRAME = Frame(["a", "b", "c", "d"])
quick = settings(max_examples=20, deadline=None, derandomize=True, database=None)
assert_same = partial(oracle.assert_same, atol=1e-10)


@st.composite
def masses(draw, empty=False):
    counts = draw(st.dictionaries(st.integers(1, 14), st.integers(1, 20), max_size=4))
    counts |= {mask: draw(st.integers(1, 20)) for mask in ([0, 15] if empty else [15])}
    total = sum(counts.values())
    return Mass.from_dict(FRAME, {FRAME.decode(a): x / total for a, x in counts.items()})


def panel(data, rule, count):
    return [data.draw(masses(empty=rule in ("bold", "disjunctive"))) for _ in range(count)]


@pytest.mark.parametrize("rule", RULES)
@quick
@given(data=st.data())
def test_the_result_is_a_mass_in_any_order(rule, data):
    a, b, c = panel(data, rule, 3)
    fused = combine([a, b, c], rule)
    assert fused.values.min() >= 0
    assert fused.values.sum() == pytest.approx(1)
    assert_same(combine([c, a, b], rule), fused)
    assert_same(combine([a], rule), a)


@pytest.mark.parametrize("rule", ["conjunctive", "disjunctive", "cautious", "bold"])
@quick
@given(data=st.data())
def test_associative(rule, data):
    a, b, c = panel(data, rule, 3)
    assert_same(combine([combine([a, b], rule), c], rule), combine([a, b, c], rule))


@pytest.mark.parametrize("rule", ["cautious", "bold"])
@quick
@given(data=st.data())
def test_idempotent(rule, data):
    a, b = panel(data, rule, 2)
    assert_same(combine([a, b, a], rule), combine([a, b], rule))


@pytest.mark.parametrize("rule", ["conjunctive", "yager", "pcr6_plus"])
@quick
@given(masses(), masses())
def test_ignorance_is_neutral(rule, a, b):
    assert_same(combine([a, Mass.vacuous(FRAME), b], rule), combine([a, b], rule))


@quick
@given(masses(), masses(), masses())
def test_the_conjunctive_rule_distributes_over_the_cautious(a, b, c):
    shared = [combine([a, other], "conjunctive") for other in (b, c)]
    expected = combine([a, combine([b, c], "cautious")], "conjunctive")
    assert_same(combine(shared, "cautious"), expected)


@quick
@given(masses(empty=True), st.integers(1, 15))
def test_conditioning_is_combining_with_certainty(mass, mask):
    classes = FRAME.decode(mask)
    pair = [mass, Mass.from_dict(FRAME, {classes: 1})]
    assert_same(condition(mass, classes), combine(pair))
    assert_same(condition(mass, classes, normalise=False), combine(pair, "conjunctive"))


@pytest.mark.parametrize("rule", ["dempster", "conjunctive", "disjunctive"])
@quick
@given(data=st.data())
def test_decombination_undoes_combination(rule, data):
    a, b = panel(data, rule, 2)
    assert_same(decombine(combine([a, b], rule), b, rule), a)


def test_conditioning_and_decombination_on_batches_of_a_large_frame():
    frame, rng = Frame(range(1000)), np.random.default_rng(0)
    a, b = (oracle.random_mass(rng, frame, "singletons", shape) for shape in [(2, 3), (3,)])
    np.testing.assert_allclose(decombine(combine([a, b]), b).as_singletons(), a.values, atol=1e-10)
    expected = a.mass(7) / a.plausibility(range(10))
    np.testing.assert_allclose(condition(a, range(10)).mass(7), expected)


def test_what_cannot_be_conditioned_or_decombined_names_its_rows():
    mass = Mass.from_dict(FRAME, {"a": [0.5, 1], FRAME: [0.5, 0]})
    with pytest.raises(TotalConflictError, match="row 1"):
        condition(mass, "b")
    assert condition(mass, "b", on_conflict="ignorance").mass(FRAME)[1] == 1
    with pytest.raises(ValueError, match="nothing on the whole frame in row 1"):
        decombine(mass, mass)
    with pytest.raises(ValueError, match="not part of the combination in row 0"):
        decombine(mass, Mass.from_dict(FRAME, {"a": 0.9, FRAME: 0.1}))
