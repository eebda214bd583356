import numpy as np
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix

from evifuse.evaluation.cases import pick_cases
from evifuse.evaluation.comparison import compare
from evifuse.evaluation.redundancy import study_redundancy
from evifuse.evaluation.scores import Score, abstention_curve, calibration_curve
from evifuse.io.dataset import Dataset
from evifuse.methods.catalogue import METHODS


@pytest.fixture(scope="module")
def calibrated():
    """Probabilities with many ties, from which the truth is drawn."""
    rng = np.random.default_rng(0)
    p = rng.random(20_000).round(2)
    truth = (rng.random(len(p)) < p).astype(int)
    return Score(METHODS["fusion"], np.column_stack([1 - p, p]), truth, truth * 0, [], {})


@pytest.fixture(scope="module")
def comparison():
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    a, b = 2 * y + rng.normal(size=(2, len(y)))
    gappy = np.where(rng.random(len(y)) < 0.5, np.nan, 20 * y + b)
    readings = pl.DataFrame({"a": a, "copy": a, "b": b, "gappy": gappy}).fill_nan(None)
    data = Dataset(readings, np.array(["no", "yes"])[y], {c: [c] for c in readings.columns})
    return compare(data, ["decision-level"], folds=2)


def test_confusion_matches_scikit_learn(calibrated):
    expected = confusion_matrix(calibrated.truth, calibrated.proba.argmax(1))
    assert calibrated.confusion.tolist() == expected.tolist()


def test_true_probabilities_lie_on_the_diagonal(calibrated):
    claimed, achieved, rows = calibration_curve(calibrated)
    assert (len(rows), rows.sum()) == (10, 20_000)
    assert achieved == pytest.approx(claimed, abs=0.03)


def test_abstention_matches_thresholding(calibrated):
    confidence = calibrated.proba.max(1)
    kept = [confidence >= threshold for threshold in np.unique(confidence)]
    abstained, error = abstention_curve(calibrated)
    assert abstained == pytest.approx([1 - rows.mean() for rows in kept])
    assert error == pytest.approx([1 - calibrated.right[rows].mean() for rows in kept])


def test_copies_share_their_errors_and_gaps_are_not_errors(comparison):
    found = study_redundancy(comparison.trials, comparison.data, list(comparison.data.sensors))
    assert found.closest_pair == ("a", "copy", pytest.approx(1, abs=0.05))
    assert abs(found.shared_errors[0, 2]) < 0.15
    assert found.accuracy == pytest.approx([0.84, 0.84, 0.84, 1], abs=0.05)


def test_cases_are_held_out_and_agree_with_explain(comparison):
    trial, cases = comparison.trials[0], pick_cases(comparison)
    assert all(case.row - 1 in trial.test for case in cases)
    assert cases[-1].label != cases[-1].truth
    why = trial.model.explain(comparison.data.readings[cases[-1].row - 1])
    for voice in cases[-1].voices:
        at = why.sensors.index(voice.sensor)
        assert voice.opinion == why.opinion[0, at]
        assert voice.contribution == pytest.approx(why.contribution[0, at], abs=1e-4)
