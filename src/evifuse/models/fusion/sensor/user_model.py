"""A user's own classifier as the scorer of one sensor."""

import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from evifuse.models.folds import Folds
from evifuse.models.fusion import tuning
from evifuse.models.sampling import seeded_clone
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.checks import check_choice
from evifuse.runtime.shapes import check_shapes

_LIBRARIES = ("pandas", "polars")


class TableForm(NamedTuple):
    """The form of the user's table: a sensor's column names, if any, and a data frame library."""

    names: list[str] | None
    library: str


def frame_library(X: Any) -> str:
    """The library of `X`. If it is of neither, pandas for a program that has imported that."""
    polars = nw.dependencies.is_polars_dataframe(X) or "pandas" not in sys.modules
    return "polars" if polars else "pandas"


@dataclass(frozen=True)
class UserModel:
    """A scikit-learn classifier of one sensor's readings.

    `order` picks, from its scores, those of the frame's classes that it knows. A gap in a row that
    is partly there takes the column's mean. With `names`, it gets a data frame of `library`.
    """

    estimator: Any
    names: list[str] | None
    means: Floats
    order: Ints
    least: float = tuning.LEAST_PROBABILITY
    library: str = "polars"

    def __post_init__(self) -> None:
        check_shapes(self, means="columns", order="known")
        check_choice("library", self.library, _LIBRARIES)

    def __call__(self, readings: Floats) -> Floats:
        """Scores of shape (known classes, rows)."""
        present = ~np.isnan(readings).all(1)
        scores = np.zeros((len(readings), len(self.order)))
        if present.any():
            table = as_table(readings[present], self.means, self.names, self.library)
            scores[present] = raw_scores(self.estimator, table, self.least)[:, self.order]
        return scores.T


def fit_user_model(
    estimator: Any,
    readings: Floats,
    form: TableForm,
    labels: Any,
    classes: list[Any],
    folds: Folds,
    rng: np.random.Generator,
) -> tuple[UserModel, Floats]:
    """Fit a clone, or take a frozen estimator as it is. Scores have a row per known class."""
    means = np.nansum(readings, 0) / np.maximum((~np.isnan(readings)).sum(0), 1)
    names, library = form
    frozen = isinstance(estimator, FrozenEstimator)
    if frozen:
        names = _names_expected(estimator, names, readings.shape[1])
    else:
        estimator = seeded_clone(estimator, rng)

    def fitted(rows: Ints) -> Any:
        return clone(estimator).fit(as_table(readings[rows], means, names, library), labels[rows])

    final = estimator.estimator if frozen else fitted(np.arange(len(readings)))
    positions = match_classes(final.classes_, classes)
    order = frame_order(positions)
    model = UserModel(final, names, means, order, library=library)
    if frozen:
        return _first_call(model, readings)
    held_out = np.zeros((len(readings), len(final.classes_)))
    for train, held in folds:
        if len(held) and len(np.unique(labels[train])) > 1:
            fold = fitted(train)
            scores = raw_scores(fold, as_table(readings[held], means, names, library), model.least)
            held_out[held] = scores.min(1, keepdims=True)
            held_out[np.ix_(held, match_classes(fold.classes_, list(final.classes_)))] = scores
    return model, held_out.T[order]


def _first_call(model: UserModel, readings: Floats) -> tuple[UserModel, Floats]:
    """A fitted estimator does not say which library's frames it needs, except by failing."""
    try:
        return model, model(readings)
    except Exception:
        if model.names is not None:
            (library,) = set(_LIBRARIES) - {model.library}
            with suppress(Exception):
                other = replace(model, library=library)
                return other, other(readings)
        raise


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
    """The position among `classes` of each of a model's classes, by value or name; else -1."""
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
    """From `match_classes`: the model's columns that the frame has, in the frame's order."""
    return np.argsort(positions)[(positions < 0).sum() :]


def raw_scores(estimator: Any, table: Any, least: float) -> Floats:
    if hasattr(estimator, "predict_proba"):
        return np.asarray(np.log(estimator.predict_proba(table) + least), float)
    if hasattr(estimator, "decision_function"):
        scores = np.asarray(estimator.decision_function(table), float)
        return scores if scores.ndim == 2 else np.column_stack([-scores, scores]) / 2
    return np.asarray(estimator.predict(table)[:, None] == estimator.classes_, float)


def as_table(readings: Floats, means: Floats, names: list[str] | None, library: str) -> Any:
    # Trees work in single precision, and refuse what does not fit.
    filled = np.clip(np.where(np.isnan(readings), means, readings), -1e30, 1e30)
    if names is None:
        return filled
    return import_module(library).DataFrame(dict(zip(names, filled.T, strict=True)))
