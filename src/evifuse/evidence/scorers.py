"""Class scores from one sensor's measurements, with held-out scores to calibrate them on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from evifuse.evidence.elm import HiddenLayer, Machine, RidgeSums
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.shapes import check_shapes

Folds = list[tuple[Ints, Ints]]
_PENALTIES = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)  # Per row.
_LEAST_NODES, _MOST_NODES = 64, 320
_LEAST_PROBABILITY = 1e-4


def fit_machine(
    components: Floats, y: Ints, folds: Folds, rng: np.random.Generator
) -> tuple[Machine, Floats]:
    """A ridge ELM on principal components, with its penalty chosen on the held-out rows."""
    n_classes, layer = int(y.max()) + 1, _draw_layer(components, rng)
    parts = [RidgeSums.of(layer, components[held], y[held], n_classes) for _, held in folds]
    whole = sum(parts[1:], parts[0])
    scores = np.empty((len(_PENALTIES), n_classes, len(y)))
    for part, (_, held) in zip(parts, folds, strict=True):
        rest = RidgeSums(whole.gram - part.gram, whole.cross - part.cross)
        outputs = np.concatenate([rest.output(penalty * len(y)) for penalty in _PENALTIES])
        scores[:, :, held] = (outputs @ layer(components[held])).reshape(*scores.shape[:2], -1)
    best = ((scores - (y == np.arange(n_classes)[:, None])) ** 2).sum((1, 2)).argmin()
    return Machine(layer, whole.output(_PENALTIES[best] * len(y)), 1.0), scores[best].T


def _draw_layer(components: Floats, rng: np.random.Generator) -> HiddenLayer:
    """Rectifiers that bend at training rows, and one for each component that stays linear."""
    width = components.shape[1]
    # Halfway to whitening: weak components get a say without being blown up to the strong ones.
    scale = (components.var(0) + 0.02) ** -0.25
    scale /= np.sqrt((components * scale).var(0).sum() + 1e-9)
    slopes = rng.normal(size=(min(_MOST_NODES, _LEAST_NODES + 12 * width), width)) * (
        1.0 if width > 2 else 2.5
    )
    bends = components[rng.integers(len(components), size=len(slopes))] * scale
    weights = np.zeros((len(slopes) + width + 1, width + 2))
    weights[:-1, :width] = np.vstack([slopes, np.sqrt(width) * np.eye(width)])
    weights[:-1, width] = np.r_[-(slopes * bends).sum(1), np.full(width, 10.0)]
    return HiddenLayer("relu", np.zeros(width), scale, weights)


@dataclass(frozen=True)
class UserModel:
    """A scikit-learn classifier of one sensor's readings.

    `order` picks, from its scores, those of the frame's classes that it knows. A gap in a row that
    is partly there takes the column's mean.
    """

    estimator: Any
    names: list[str] | None
    means: Floats
    order: Ints

    def __post_init__(self) -> None:
        check_shapes(self, means="columns", order="known")

    def scores(self, readings: Floats) -> Floats:
        present = ~np.isnan(readings).all(1)
        scores = np.zeros((len(readings), len(self.order)))
        if present.any():
            table = as_table(readings[present], self.means, self.names)
            scores[present] = raw_scores(self.estimator, table)[:, self.order]
        return scores


def fit_user_model(
    estimator: Any,
    readings: Floats,
    names: list[str] | None,
    labels: Any,
    classes: list[Any],
    folds: Folds,
) -> tuple[UserModel, Floats]:
    """Fit a clone, or take a frozen estimator as it is. Scores have a column per known class."""
    means = np.nansum(readings, 0) / np.maximum((~np.isnan(readings)).sum(0), 1)
    frozen = isinstance(estimator, FrozenEstimator)
    if frozen:
        names = _names_expected(estimator, names, readings.shape[1])

    def fitted(rows: Ints) -> Any:
        return clone(estimator).fit(as_table(readings[rows], means, names), labels[rows])

    final = estimator.estimator if frozen else fitted(np.arange(len(readings)))
    positions = match_classes(final.classes_, classes)
    order = frame_order(positions)
    model = UserModel(final, names, means, order)
    if frozen:
        return model, model.scores(readings)
    held_out = np.zeros((len(readings), len(final.classes_)))
    for train, held in folds:
        if len(held) and len(np.unique(labels[train])) > 1:
            fold = fitted(train)
            scores = raw_scores(fold, as_table(readings[held], means, names))
            held_out[held] = scores.min(1, keepdims=True)
            held_out[np.ix_(held, match_classes(fold.classes_, list(final.classes_)))] = scores
    return model, held_out[:, order]


def _names_expected(estimator: Any, names: list[str] | None, width: int) -> list[str] | None:
    """The column names that a fitted model wants, if it can take this sensor's columns."""
    if (wanted := getattr(estimator, "n_features_in_", width)) != width:
        raise ValueError(f"its model was fitted on {wanted} columns, but it has {width}")
    if not hasattr(estimator, "feature_names_in_"):
        return None
    expected = list(estimator.feature_names_in_)
    ours, theirs = ([name.split(".", 1)[-1] for name in own] for own in (names or [], expected))
    for given, fitted in ((names or [], expected), (ours, theirs)):
        if given != fitted and sorted(given) == sorted(fitted):
            raise ValueError(f"its model was fitted on the columns in the order {expected}")
    return expected


def class_name(label: Any) -> str:
    """A class as text, the same for 2 and 2.0."""
    return str(int(label) if isinstance(label, float | np.floating) and label % 1 == 0 else label)


def match_classes(own: Any, classes: list[Any]) -> Ints:
    """The position among `classes` of each of a source's classes, by value or name; else -1."""
    positions = {key(label): k for key in (class_name, str) for k, label in enumerate(classes)}
    positions |= {label: k for k, label in enumerate(classes)}
    found = np.array(
        [
            next((positions[key] for key in keys if key in positions), -1)
            for keys in ((label, str(label), class_name(label)) for label in own)
        ]
    )
    if (found < 0).all():
        raise ValueError(
            f"none of its classes {[str(label) for label in own]} is among the labels "
            f"{[str(label) for label in classes]}"
        )
    return found


def frame_order(positions: Ints) -> Ints:
    """From `match_classes`: the source's columns that the frame has, in the frame's order."""
    return np.argsort(positions)[(positions < 0).sum() :]


def log_probabilities(probabilities: Floats) -> Floats:
    return np.log(probabilities + _LEAST_PROBABILITY)


def raw_scores(estimator: Any, table: Any) -> Floats:
    if hasattr(estimator, "predict_proba"):
        return log_probabilities(np.asarray(estimator.predict_proba(table), float))
    if hasattr(estimator, "decision_function"):
        scores = np.asarray(estimator.decision_function(table), float)
        return scores if scores.ndim == 2 else np.column_stack([-scores, scores]) / 2
    return np.asarray(estimator.predict(table)[:, None] == estimator.classes_, float)


def as_table(readings: Floats, means: Floats, names: list[str] | None) -> Any:
    # Trees work in single precision, and refuse what does not fit.
    filled = np.clip(np.where(np.isnan(readings), means, readings), -1e30, 1e30)
    if names is None:
        return filled
    import polars

    return polars.from_numpy(filled, schema=names, orient="row")
