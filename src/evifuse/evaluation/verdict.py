"""Say in words what a comparison found."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evifuse.evaluation.scores import Score


@dataclass(frozen=True)
class Verdict:
    """The best fusion method, whether it clearly beats one sensor alone, and the same in words."""

    best_fusion: str
    fusion_helps: bool
    text: str


def judge(scores: Sequence[Score], n_sensors: int) -> Verdict:
    """Set the best fusion method against the best single sensor and the best stock model."""
    fusion, single, stock = (
        max((score for score in scores if score.method.kind == kind), key=lambda s: s.accuracy)
        for kind in ("fusion", "single sensor", "stock")
    )
    helps = n_sensors > 1 and _clearly_beats(fusion, single)
    against = f"{_cite(fusion)} against {single.accuracy:.1%} for the best single sensor"
    if n_sensors == 1:
        text = f"With one sensor there is nothing to fuse. {_cite(fusion)} is the best method."
    elif helps:
        text = f"Fusion helps: {against}."
    elif fusion.accuracy > single.accuracy:
        text = f"Fusion does not clearly help: {against} is within the variation between folds."
    else:
        text = f"Fusion does not help here: {against}."

    if _clearly_beats(stock, fusion):
        text += f" A stock model on all columns beats every fusion method: {_cite(stock)}."
    elif _clearly_beats(fusion, stock):
        text += f" {fusion.method.title} beats the best stock model, {_cite(stock)}."
    else:
        text += f" The best stock model, {_cite(stock)}, is not clearly better or worse."
    return Verdict(fusion.method.name, helps, text)


def _clearly_beats(one: Score, other: Score) -> bool:
    """Whether the mean lead, fold by fold, is more than twice its standard error."""
    leads = one.fold_accuracies - other.fold_accuracies
    return bool(leads.mean() > 2 * leads.std(ddof=1) / np.sqrt(len(leads)))


def _cite(score: Score) -> str:
    return f"{score.method.title} at {score.accuracy:.1%}"
