"""The report of `evifuse evaluate`."""

from collections import Counter
from typing import Any

import numpy as np

from evifuse.evaluation.cases import pick_cases
from evifuse.evaluation.comparison import Comparison
from evifuse.evaluation.redundancy import study_redundancy
from evifuse.evaluation.scores import Score, abstention_curve, calibration_curve
from evifuse.evaluation.sensor_study import TOLERANCE, SensorStudy
from evifuse.evaluation.verdict import most_accurate
from evifuse.report import comparison_plots as plots
from evifuse.report.page import picture, render

MOST_SHOWN = 30  # Sensors or classes in one plot.


def comparison_html(comparison: Comparison, title: str = "your data") -> str:
    """A comparison as one HTML page that needs no script, network or other file.

    Parameters
    ----------
    comparison : Comparison
        From `evifuse.evaluation.comparison.compare`.
    title : str
        What to call the data, such as its file's name.
    """
    scores, verdict = comparison.scores, comparison.verdict
    by_name = {score.method.name: score for score in scores}
    choice, fusion = by_name[verdict.recommended], by_name[verdict.best_fusion]
    single, stock = most_accurate(scores, "single sensor"), most_accurate(scores, "stock")
    rivals = list({s.method.name: s for s in (choice, fusion, stock, single)}.values())
    return render(
        "comparison.html",
        title=title,
        comparison=comparison,
        data=comparison.data.summary(),
        choice=choice,
        fusion=fusion,
        single=single,
        chosen_sensors=[name for name, _ in Counter(single.chosen_sensors).most_common()],
        methods=[score.as_dict() for score in scores],
        methods_plot=picture(plots.plot_methods, scores, height=0.8 + 0.25 * len(scores)),
        sensors=comparison.sensors and _sensors(comparison, comparison.sensors),
        confusion=_confusion(comparison, choice),
        confidence=_confidence(choice, rivals),
        cases=pick_cases(comparison),
    )


def _sensors(comparison: Comparison, study: SensorStudy) -> dict[str, Any]:
    costs = dict(list(study.loss_costs.items())[:MOST_SHOWN])
    in_table_order = [name for name in comparison.data.sensors if name in costs]
    redundancy = study_redundancy(comparison.trials, comparison.data, in_table_order)
    accuracy = dict(zip(redundancy.sensors, redundancy.accuracy, strict=True))
    alone, height = {name: accuracy[name] for name in costs}, max(0.6 + 0.18 * len(costs), 1.6)
    return {
        "study": study,
        "shown": len(costs),
        "missed": [name for name, cost in study.loss_costs.items() if cost > TOLERANCE],
        "closest": redundancy.closest_pair,
        "costs_plot": picture(plots.plot_sensors, costs, "Points of accuracy lost", height=height),
        "alone_plot": picture(plots.plot_sensors, alone, "Accuracy alone (%)", height=height),
        "pairs_plot": picture(plots.plot_redundancy, redundancy, height=_matrix_height(len(costs))),
    }


def _confusion(comparison: Comparison, score: Score) -> dict[str, Any]:
    counts, classes = score.confusion, comparison.classes
    errors = counts - np.diag(counts.diagonal())
    shown = np.sort(np.argsort(-errors.sum(0) - errors.sum(1), kind="stable")[:MOST_SHOWN])
    worst = zip(
        *np.divmod(np.argsort(-errors, axis=None, kind="stable")[:5], len(classes)), strict=True
    )
    return {
        "shown": len(shown),
        "commonest": [
            (classes[i], classes[j], errors[i, j], errors[i, j] / counts[i].sum())
            for i, j in worst
            if errors[i, j]
        ],
        "plot": picture(
            plots.plot_confusion, score, classes, shown, height=_matrix_height(len(shown))
        ),
    }


def _confidence(choice: Score, rivals: list[Score]) -> dict[str, Any]:
    claimed, achieved, rows = calibration_curve(choice)
    abstained, error = abstention_curve(choice)
    fifth = np.searchsorted(abstained, 0.2, "right") - 1
    return {
        "claimed": np.average(claimed, weights=rows),
        "gap": np.average(abs(claimed - achieved), weights=rows),
        "error": error[0],
        "abstained": abstained[fifth],
        "error_of_rest": error[fifth],
        "calibration_plot": picture(plots.plot_calibration, rivals),
        "abstention_plot": picture(plots.plot_abstention, rivals),
    }


def _matrix_height(rows: int) -> float:
    return 1.7 + 0.11 * rows
