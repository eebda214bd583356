import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from evifuse.evidence.decay import decay
from evifuse.evidence.softmax import fit_sharpness, softmax
from evifuse.evidence.statistics import ClassMoments, ClassScatter


@given(st.floats(0, 700))
def test_decay_is_the_exponential(x):
    assert decay(x) == pytest.approx(np.exp(-x), rel=1e-13, abs=0)


@given(st.integers(0, 999), st.integers(1, 59))
def test_merged_statistics_equal_numpys_on_all_rows(seed, cut):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(1e6, 1, (60, 3)), np.arange(60) % 2
    X[rng.random(X.shape) < 0.1] = np.nan
    moments = ClassMoments.of(X[:cut], y[:cut], 2) + ClassMoments.of(X[cut:], y[cut:], 2)
    scatter = ClassScatter.of(X[:cut], y[:cut], 2) + ClassScatter.of(X[cut:], y[cut:], 2)
    own = X[y == 1]
    complete = own[~np.isnan(own).any(1)]
    np.testing.assert_allclose(moments.centres[1], np.nanmean(own, 0))
    np.testing.assert_allclose(moments.spreads[1], np.nanstd(own, 0, ddof=1))
    np.testing.assert_allclose(moments.overall_sd, np.nanstd(X, 0, ddof=1))
    np.testing.assert_allclose(
        scatter.scatter[1] / (len(complete) - 1), np.cov(complete.T), atol=1e-8
    )


@pytest.mark.parametrize("classes", [2, 4, 40])
def test_sharpness_minimises_the_log_loss(classes):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(4000, classes)) ** 3 / 4
    y = (3 * scores + rng.gumbel(size=scores.shape)).argmax(1)
    best = minimize_scalar(lambda s: -log_softmax(s * scores, 1)[np.arange(4000), y].sum()).x
    assert fit_sharpness(scores, y) == pytest.approx(best, rel=0.02)
    np.testing.assert_allclose(softmax(scores, 2), np.exp(log_softmax(2 * scores, 1)))
