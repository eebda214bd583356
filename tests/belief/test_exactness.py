"""The cases in which the textbook formulas fail in floating point."""

import numpy as np
import pytest
from belief import oracle
from belief.marks import compiled
from belief.oracle import assert_same, exact, random_mass

from evifuse.belief import Frame, Mass, TooLargeError, TotalConflictError, combine, conflict

FRAME = Frame(["a", "b", "c", "d"])


@pytest.fixture(params=["singletons", "compound", "dense"])
def build(request):
    """Make a mass from its values on two disjoint sets and on the frame."""
    sets = [("a",), ("c",)] if request.param == "singletons" else [("a", "b"), ("c", "d")]

    def build(first, second, frame):
        mass = Mass.from_dict(FRAME, {sets[0]: first, sets[1]: second, FRAME: frame})
        return Mass.from_dense(FRAME, mass.as_dense()) if request.param == "dense" else mass

    build.sets = sets
    return build


@pytest.mark.parametrize("count", [400, 5000])
@compiled
def test_a_late_majority_wins(build, count):
    sources = [build(0.99, 0, 0.01)] * count + [build(0, 0.99, 0.01)] * (count + 1)
    for fused in (combine(sources), combine(Mass.stack(sources))):
        assert [fused.mass(each) for each in build.sets] == pytest.approx(
            [1 / 101, 100 / 101], 1e-10
        )
    assert conflict(sources) == pytest.approx(1)


@compiled
def test_ten_thousand_weak_sources(build):
    fused = combine([build(1e-15, 0, 1 - 1e-15)] * 10_000)
    assert fused.mass(build.sets[0]) == pytest.approx(1e-11, rel=1e-9, abs=0)


def test_tiny_masses_keep_their_digits(build):
    sources = [build(1e-15, 0.5, 0.5), build(2e-15, 1e-15, 1), build(0, 3e-15, 1)]
    masses = [exact(source) for source in sources]
    assert_same(combine(sources), oracle.dempster(masses))
    assert_same(sources[1].self_combine(7), oracle.dempster([masses[1]] * 7))
    assert conflict(sources) == pytest.approx(float(oracle.conflict(masses)), rel=1e-9, abs=0)


@pytest.mark.parametrize("gap", [1e-10, 1e-15, 1e-200, 1e-305])
def test_conflict_that_is_nearly_total(build, gap):
    sources = [build(1 - gap, 0, gap), build(0, 1 - 3 * gap, 3 * gap)] * 2
    assert_same(combine(sources), oracle.dempster([exact(s) for s in sources]), atol=1e-300)


def test_agreement_is_no_conflict_at_all(build):
    assert conflict([build(0.1, 0, 0.9), build(0.7, 0, 0.3), build(0.3, 0, 0.7)]) == 0


def test_total_conflict_names_the_rows_or_gives_ignorance(build):
    sure = np.array([0.5, 1, 0.5, 1])
    sources = [build(sure, 0, 1 - sure), build(0, 1, 0)]
    with pytest.raises(TotalConflictError, match="in rows 1, 3:"):
        combine(sources)
    fused = combine(sources, on_conflict="ignorance")
    assert fused.mass(FRAME).tolist() == [0, 1, 0, 1]
    assert fused.mass(build.sets[1]).tolist() == [1, 0, 1, 0]
    assert conflict(sources).tolist() == [0.5, 1, 0.5, 1]


def test_sources_left_out_stay_out_of_rows_that_underflow(build):
    sources = [build([0.99] * 2, 0, 0.01)] * 400 + [build(0, 0.99, 0.01)] * 401
    where = np.ones((2, 801), dtype=bool)
    where[1, -2:] = False
    assert combine(sources, where=where).mass(build.sets[0]) == pytest.approx([1 / 101, 100 / 101])


def test_thousands_of_copies_do_not_underflow(build):
    fused = build(0.4, 0.4001, 0.1999).self_combine(5000)
    odds = fused.mass(build.sets[1]) / fused.mass(build.sets[0])
    assert odds == pytest.approx((0.6 / 0.5999) ** 5000, rel=1e-9)


def test_twenty_sources_on_ten_classes():
    sources = random_mass(np.random.default_rng(0), Frame(range(10)), "singletons", (20,))
    assert_same(combine(sources), oracle.dempster([exact(source) for source in sources]))


@compiled
def test_a_large_dense_frame_combines_but_refuses_what_would_explode():
    rng, frame = np.random.default_rng(0), Frame(range(14))
    sources = random_mass(rng, frame, "dense", (2,))
    contours = sources.class_plausibilities().prod(axis=0) / (1 - conflict(sources))
    assert combine(sources).class_plausibilities() == pytest.approx(contours)
    with pytest.raises(TooLargeError, match="19,900 pairs"):
        combine([*sources] * 100, "credibility")
    with pytest.raises(TooLargeError, match="limit is 20 classes"):
        Mass.vacuous(Frame(range(21))).as_dense()
