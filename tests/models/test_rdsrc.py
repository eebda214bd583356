import numpy as np
import pytest
from sklearn.datasets import load_iris, load_wine

from evifuse import APDISelector, Mass, RDSRCClassifier, combine
from evifuse.belief import jousselme
from evifuse.models.rdsrc.apdi import concordance, jaccard

X, y = load_iris(return_X_y=True)


def naive_masses(frame, row, spread, membership):
    masses = []
    for j, reading in enumerate(row):
        z = np.array([abs(reading - X[y == k, j].mean()) / X[y == k, j].std(ddof=1) for k in frame])
        triangle, bell = np.maximum(1 - z / spread, 0), np.exp(-0.5 * (2 * z / spread) ** 2)
        degrees = triangle if membership == "triangular" else bell
        degrees /= max(degrees.sum(), 1)
        masses.append(Mass.from_singletons(frame, [*degrees, max(1 - degrees.sum(), 0)]))
    return masses


@pytest.mark.parametrize("credibility", [False, True])
@pytest.mark.parametrize("membership", ["triangular", "gaussian"])
def test_masses_follow_the_equations(membership, credibility):
    model = RDSRCClassifier(spread=2.3, membership=membership, credibility=credibility).fit(X, y)
    for row, fused in zip(X[::17], model.predict_mass(X[::17]).as_singletons(), strict=True):
        masses = naive_masses(model.frame_, row, 2.3, membership)
        weights = model.apdi_.copy()
        if credibility:
            weights *= [sum(1 - jousselme(a, b) for b in masses) - 1 for a in masses]
        expected = combine([combine(masses, "average", weights=weights)] * 4)
        np.testing.assert_allclose(fused, expected.as_singletons(), atol=1e-9)


def test_a_reading_outside_every_triangle_is_ignorance():
    model = RDSRCClassifier().fit(X, y)
    assert model.predict_mass([[99, 99, 99, 99]]).mass(model.frame_) == pytest.approx(1)


def test_columns_weigh_equally_when_every_apdi_is_zero():
    table = np.array([[-1.0, -1], [1, 1], [-5, -5], [5, 5]])
    model = RDSRCClassifier(spread=2).fit(table, [0, 0, 1, 1])
    assert not model.apdi_.any()
    assert model.predict([[6, 6]]) == [1]


def test_the_spread_is_the_best_of_the_papers_range():
    model = RDSRCClassifier(random_state=0).fit(X, y)
    assert list(model.spread_scores_) == pytest.approx(np.arange(1.5, 4.55, 0.1))
    assert model.spread_scores_[model.spread_] == max(model.spread_scores_.values()) > 0.94


@pytest.mark.parametrize("selection", ["apdi", "redundancy"])
def test_selection_in_the_classifier_matches_the_transformer(selection):
    table, labels = load_wine(return_X_y=True)
    kept = APDISelector(redundancy=selection == "redundancy").fit_transform(table, labels)
    np.testing.assert_allclose(
        RDSRCClassifier(spread=3, selection=selection).fit(table, labels).predict_proba(table),
        RDSRCClassifier(spread=3).fit(kept, labels).predict_proba(kept),
    )


@pytest.mark.parametrize("copied", [3, 4])
def test_a_duplicate_is_picked_once(copied):
    table = np.column_stack([X, y * 1.0])
    table = np.column_stack([table, 32 + 1.8 * table[:, copied]])
    table[::10, 5] = np.nan
    assert APDISelector().fit(table, y).support_[[copied, 5]].all()
    assert APDISelector(redundancy=True).fit(table, y).support_[[copied, 5]].sum() == 1


def test_independent_good_sensors_are_both_picked():
    table = np.random.default_rng(0).normal(size=(150, 4)) + np.outer(y, [6, 6, 0, 0])
    assert APDISelector(redundancy=True).fit(table, y).support_.tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize(("gap", "narrow", "wide"), [(1, 1, 1), (0, 1, 1), (0, 1, 3), (2, 0.5, 2)])
def test_overlaps_match_their_definitions(gap, narrow, wide):
    x = np.linspace(-30, 30, 600_001)
    curves = np.exp(-0.5 * np.array([x / narrow, (x - gap) / wide]) ** 2)
    arguments = np.array([[gap], [narrow], [wide]], float)
    assert concordance(*arguments) == pytest.approx(curves.min(0).max(), abs=1e-4)
    assert jaccard(*arguments) == pytest.approx(curves.min(0).sum() / curves.max(0).sum())
