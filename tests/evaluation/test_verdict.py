import numpy as np
import pytest

from evifuse.evaluation.methods import METHODS
from evifuse.evaluation.scores import Score
from evifuse.evaluation.verdict import judge


def score(name, percents):
    wrong = np.concatenate([np.arange(100) >= percent for percent in percents]).astype(int)
    rows = np.arange(len(wrong))
    return Score(METHODS[name], np.eye(2)[wrong], np.zeros_like(rows), rows // 100, [])


@pytest.mark.parametrize(
    ("fusion", "sensors", "helps", "phrases"),
    [
        ([95, 96, 97], 2, True, ["Fusion helps: RDSRC at 96.0%", "RDSRC beats the best stock"]),
        ([90, 91, 89], 2, True, ["Fusion helps", "not clearly better or worse"]),
        ([72, 90, 84], 2, False, ["does not clearly help"]),
        ([70, 71, 72], 2, False, ["does not help here", "beats every fusion method"]),
        ([95, 96, 97], 1, False, ["nothing to fuse"]),
    ],
)
def test_verdicts(fusion, sensors, helps, phrases):
    rivals = [score("dset", [60] * 3), score("best-sensor", [80] * 3), score("forest", [90] * 3)]
    verdict = judge([*rivals, score("rdsrc", fusion)], sensors)
    assert (verdict.best_fusion, verdict.fusion_helps) == ("rdsrc", helps)
    assert all(phrase in verdict.text for phrase in phrases)
