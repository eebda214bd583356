"""Algebraic laws, on masses of mixed layouts with zeros and tiny values."""

import pytest
from belief import oracle
from belief.oracle import assert_same, exact
from hypothesis import given
from hypothesis import strategies as st

from evifuse.belief import Frame, Mass, combine, conflict, jousselme

FRAME = Frame(range(4))
WEIGHT = st.sampled_from([1e-15, 1e-7, 1.0]) | st.floats(0.01, 1)


@st.composite
def masses(draw, doubt=WEIGHT):
    sets = draw(st.sampled_from([st.sampled_from([1, 2, 4, 8]), st.integers(1, 14)]))
    weights = draw(st.dictionaries(sets, WEIGHT, min_size=1, max_size=5)) | {15: draw(doubt)}
    total = sum(weights.values())
    mass = Mass.from_dict(FRAME, {FRAME.decode(a): x / total for a, x in weights.items()})
    return Mass.from_dense(FRAME, mass.as_dense()) if draw(st.booleans()) else mass


@given(st.lists(masses(doubt=st.just(0) | WEIGHT), min_size=1, max_size=6))
def test_dempster_and_conflict_are_exact(sources):
    fractions = [exact(source) for source in sources]
    expected = oracle.dempster(fractions) or Mass.vacuous(FRAME)
    assert_same(combine(sources, on_conflict="ignorance"), expected)
    assert conflict(sources) == pytest.approx(float(oracle.conflict(fractions)), rel=1e-9, abs=0)


@given(masses(), masses(), masses())
def test_dempster_is_commutative_and_associative(a, b, c):
    assert_same(combine([combine([a, b]), c]), combine([combine([c, b]), a]))


@given(masses())
def test_ignorance_is_neutral(mass):
    assert_same(combine([mass, Mass.vacuous(FRAME)]), mass)


@given(masses(), st.integers(1, 9))
def test_self_combine_is_dempster_on_copies(mass, copies):
    assert_same(mass.self_combine(copies), combine([mass] * copies))


@given(masses(), st.floats(0, 1), st.floats(0, 1))
def test_discounts_multiply(mass, first, second):
    assert_same(mass.discount(first).discount(second), mass.discount(first * second), atol=1e-15)


@given(masses(), st.sets(st.integers(0, 3)))
def test_probability_lies_between_belief_and_plausibility(mass, classes):
    probability = mass.pignistic()[sorted(classes)].sum()
    assert mass.belief(classes) - 1e-12 <= probability <= mass.plausibility(classes) + 1e-12
    assert mass.plausibility(classes) == pytest.approx(1 - mass.belief({*FRAME} - classes))


@given(masses(), masses(), masses())
def test_jousselme_is_a_metric(a, b, c):
    assert jousselme(a, b) == pytest.approx(jousselme(b, a))
    assert 0 <= jousselme(a, c) <= min(1, jousselme(a, b) + jousselme(b, c) + 1e-12)
