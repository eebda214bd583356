"""Say in words what a comparison found."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evifuse.evaluation.scores import Score
from evifuse.methods.catalogue import Kind
from evifuse.runtime.arrays import Floats


@dataclass(frozen=True)
class Conclusion:
    """The method to use, whether fusion clearly beats one healthy sensor, and the same in words.

    `text` ends with `on_stock_models`, which says how the stock models fared.
    """

    recommended: str
    best_fusion: str
    fusion_helps: bool
    text: str
    on_stock_models: str


def most_accurate(scores: Sequence[Score], kind: Kind) -> Score:
    """The best score of one kind of method, with healthy sensors."""
    return max((score for score in scores if score.method.kind == kind), key=lambda s: s.accuracy)


def judge(scores: Sequence[Score], n_sensors: int) -> Conclusion:
    """Choose a method, and set the best fusion method against one sensor and the stock models."""
    fusion = most_accurate(scores, "fusion")
    single, stock = most_accurate(scores, "single sensor"), most_accurate(scores, "stock")
    helps = n_sensors > 1 and clearly_beats(fusion.fold_accuracies, single.fold_accuracies)
    choice = _choose(scores, single, n_sensors)
    lines = [f"Use {choice.method.title}: {choice.accuracy:.1%} accurate"]
    against = f"{_cite(fusion)} against {single.accuracy:.1%} for the best single sensor"
    if n_sensors == 1:
        lines[0] += ". With one sensor there is nothing to fuse."
    else:
        lines[0] += f" with healthy sensors, and {choice.faulty_accuracy:.1%} with faulty ones."
        if helps:
            lines.append(f"Fusion helps: {against}.")
        elif fusion.accuracy > single.accuracy:
            lines.append(f"Fusion does not clearly help while sensors are healthy: {against}.")
        else:
            lines.append(f"Fusion does not help here while sensors are healthy: {against}.")

    if clearly_beats(stock.fold_accuracies, fusion.fold_accuracies):
        standing = f"a stock model beats every fusion method: {_cite(stock)}"
    elif clearly_beats(fusion.fold_accuracies, stock.fold_accuracies):
        standing = f"{fusion.method.title} beats the best stock model, {_cite(stock)}"
    else:
        standing = f"the best stock model, {_cite(stock)}, is not clearly better or worse"
    on_stock = f"With healthy sensors, {standing}."
    if n_sensors > 1:
        hardy = max(
            (s for s in scores if s.method.kind == "stock"), key=lambda s: s.faulty_accuracy
        )
        on_stock += (
            f" With faulty ones, the best stock model is {hardy.method.title} at "
            f"{hardy.faulty_accuracy:.1%}, and the best single sensor has "
            f"{single.faulty_accuracy:.1%}."
        )
    text = " ".join([*lines, on_stock])
    return Conclusion(choice.method.name, fusion.method.name, helps, text, on_stock)


def _choose(scores: Sequence[Score], single: Score, n_sensors: int) -> Score:
    """One sensor if that will do, else the first method, unless another clearly beats it."""

    def merit(score: Score) -> Floats:
        if n_sensors == 1:  # A fault leaves nothing to go on.
            return score.fold_accuracies
        return (score.fold_accuracies + score.faulty_fold_accuracies) / 2

    best = max(scores, key=lambda score: merit(score).mean())
    preferred = [single, scores[0], best] if n_sensors > 1 else [scores[0], best]
    return next(score for score in preferred if not clearly_beats(merit(best), merit(score)))


def clearly_beats(one: Floats, other: Floats) -> bool:
    """Whether the mean lead, fold by fold, is more than twice its standard error."""
    leads = one - other
    return bool(leads.mean() > 2 * leads.std(ddof=1) / np.sqrt(len(leads)))


def _cite(score: Score) -> str:
    return f"{score.method.title} at {score.accuracy:.1%}"
