import numpy as np
import pytest

from evifuse.evaluation.scores import Score
from evifuse.evaluation.verdict import judge
from evifuse.methods.catalogue import METHODS


def score(name, percents, faulty=None):
    wrong = np.concatenate([np.arange(100) >= percent for percent in percents]).astype(int)
    rows = np.arange(len(wrong))
    return Score(
        METHODS[name],
        np.eye(2)[wrong],
        np.zeros_like(rows),
        rows // 100,
        [],
        {"noise": np.array(faulty or percents) / 100},
    )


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


@pytest.mark.parametrize(
    ("healthy", "faulty", "forest", "recommended"),
    [
        ([89, 89, 89], [85, 86, 87], [90, 90, 90], "fusion"),
        ([85, 85, 85], [50, 51, 52], [90, 90, 90], "forest"),
        ([80, 79, 81], [60, 59, 62], [80, 80, 80], "best-sensor"),
    ],
)
def test_the_choice_weighs_healthy_and_faulty_rows(healthy, faulty, forest, recommended):
    rivals = [score("best-sensor", [80] * 3, [60] * 3), score("forest", forest, [60] * 3)]
    verdict = judge([score("fusion", healthy, faulty), *rivals], 3)
    assert verdict.recommended == recommended
    assert verdict.text.startswith(f"Use {METHODS[recommended].title}")
