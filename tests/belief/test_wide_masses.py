"""Masses with very many focal sets: an answer where one is affordable, or else a refusal."""

import numpy as np
import pytest
from belief import oracle
from belief.marks import compiled
from belief.oracle import assert_same, exact, random_mass

from evifuse.belief import (
    Frame,
    Mass,
    TooLargeError,
    TotalConflictError,
    combine,
    conflict,
    jousselme,
    support,
)

FRAME = Frame(range(14))


def leaning(frame, to):
    return Mass.from_likelihoods(frame, np.where(np.arange(len(frame)) == to, 0.99, 0.01))


def top_classes(frame, rows, seed):
    """Each row finds four classes of its own possible."""
    rng, possibilities = np.random.default_rng(seed), np.zeros((rows, len(frame)))
    for row in possibilities:
        row[rng.choice(len(frame), 4, replace=False)] = [1, 0.7, 0.4, 0.1]
    return Mass.from_possibilities(frame, possibilities)


@compiled
def test_a_late_majority_of_dense_masses_wins():
    fused = combine([leaning(FRAME, 0)] * 400 + [leaning(FRAME, 1)] * 401)
    assert fused.pignistic()[:2] == pytest.approx([0.01, 0.99])


def test_dense_masses_that_underflow_keep_their_digits():
    rng = np.random.default_rng(0)
    masses = 10 ** rng.uniform(-250, -200, (6, 3, 8))
    masses[np.arange(6), :, [1, 2, 4] * 2] = 1
    sources, where = Mass.from_dense(Frame(range(3)), masses), rng.random((3, 6)) < 0.9
    for row, fused in enumerate(combine(sources, where=where)):
        assert_same(fused, oracle.dempster([exact(mass) for mass in sources[where[row], row]]))


@compiled
def test_total_conflict_among_dense_masses_names_its_rows():
    wide = random_mass(np.random.default_rng(0), FRAME, "dense", (2,)).condition(range(13))
    certain = Mass.stack([Mass.from_support(FRAME, 0), Mass.from_support(FRAME, 13)])
    sources = [Mass.from_dense(FRAME, wide.as_dense())] * 2 + [certain]
    with pytest.raises(TotalConflictError, match="row 1"):
        combine(sources)
    fused = combine(sources, on_conflict="ignorance")
    assert [fused.mass(0)[0], fused.mass(FRAME)[1]] == [1, 1]


@compiled
def test_masses_on_nearly_every_subset_are_taken_as_dense():
    singletons = random_mass(np.random.default_rng(0), FRAME, "singletons", (3,))
    sparse = singletons.contextual_discount(np.full(14, 0.9))
    dense = Mass.from_dense(FRAME, sparse.as_dense())
    assert sparse.layout.kind == "sparse"
    for rule in ("dempster", "murphy", "deng"):
        assert np.allclose(combine(sparse, rule).as_dense(), combine(dense, rule).as_dense())
    for measure in (conflict, support, lambda masses: jousselme(*masses[:2])):
        assert measure(sparse) == pytest.approx(measure(dense))


@compiled
def test_many_simple_supports_multiply_their_plausibilities():
    rng = np.random.default_rng(0)
    sources = [
        Mass.from_support(FRAME, rng.choice(14, 11, replace=False).tolist(), 0.3)
        for _ in range(200)
    ]
    product = Mass.stack(sources).class_plausibilities().prod(axis=0)
    fused = combine(sources).class_plausibilities()
    assert fused / fused.sum() == pytest.approx(product / product.sum(), rel=1e-9, abs=0)


@pytest.mark.parametrize("rule", ["dempster", "yager", "pcr6", "cautious", "deng"])
@compiled
def test_rows_with_few_sets_each_but_many_among_them(rule):
    frame = Frame(range(1000))
    sources = [top_classes(frame, 700, seed).discount(0.9) for seed in range(2)]
    options = {"weights": np.random.default_rng(0).random((700, 2))} if rule == "deng" else {}
    fused = combine(sources, rule, **options)
    for row in (0, 17, 699):
        own = {name: value[row] for name, value in options.items()}
        assert_same(fused[row], combine([source[row] for source in sources], rule, **own))


def test_conflict_and_distance_of_rows_with_many_sets_among_them():
    frame = Frame(range(1000))
    a, b = (top_classes(frame, 700, seed) for seed in range(2))
    b = Mass.concatenate([a[:698], b[698:]])
    assert np.flatnonzero(conflict([a, b])).tolist() == [698, 699]
    assert np.flatnonzero(jousselme(a, top_classes(frame, 700, 1)) > 0.5).size == 700
    with pytest.raises(TotalConflictError, match=r"698\D+699"):
        combine([a, b])


@pytest.mark.parametrize("rule", ["dempster", "conjunctive", "average", "murphy"])
def test_one_dense_mass_is_not_spread_over_too_many_rows(rule):
    frame = Frame(range(16))
    sources = [leaning(frame, 0), Mass.vacuous(frame, 20_000)]
    with pytest.raises(TooLargeError, match="fewer rows"):
        combine(sources, rule)
    with pytest.raises(TooLargeError, match="fewer rows"):
        Mass.stack(sources)


def test_too_many_pairs_of_sources_are_refused():
    with pytest.raises(TooLargeError, match="4,999,950,000 pairs"):
        combine(Mass.vacuous(FRAME, 100_000), "deng")
