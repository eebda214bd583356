"""Fit on a table that comes in partitions, none of which need be in memory for long."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial, reduce
from operator import add
from typing import Any, TypeVar

import narwhals.stable.v2 as nw
import numpy as np

from evifuse.models.inputs import (
    all_or_nothing,
    check_groups,
    distinct_labels,
    encode_labels,
    seed_of,
)
from evifuse.models.learning import Classifier, Incremental
from evifuse.models.sampling import row_keys, sample_rows
from evifuse.runtime.arrays import Ints
from evifuse.runtime.threads import single_threaded_blas

Model = TypeVar("Model", bound=Classifier)
# Runs `work(index, X, y, groups)` on each partition, anywhere, and yields the results in order.
MapPartitions = Callable[[Callable[[int, Any, Any, Any], Any]], Iterable[Any]]
# The order for the sample, from its rows in each partition, by index, and its labels and groups.
Arrange = Callable[[dict[int, Ints], Ints, Ints | None], Ints]


def fit_partitions(model: Model, over: MapPartitions, arrange: Arrange | None = None) -> Model:
    """Fit `model` as `fit` would on the partitions joined end to end, in up to three passes.

    The passes count the classes, draw the sample, and add up the statistics. The work that `over`
    is given can be pickled. A model that stores its training rows takes them all as its sample.
    Validation takes the sample's rows for neighbours in the order that `arrange` gives, if any.
    """
    tallies = list(over(_tally))
    total = sum((tally for tally, _ in tallies), Counter[Any]())
    if not total:
        raise ValueError("the partitions hold no rows")
    classes = np.fromiter(sorted(total), object)
    counts = np.array([total[label] for label in classes])
    starts = np.cumsum([0, *(tally.total() for tally, _ in tallies)]).tolist()
    seed, most = seed_of(model.random_state), model._sample_size(tallies[0][1], len(classes))
    drawn = [part for part in over(partial(_draw, classes, counts, starts, seed, most)) if part]
    readings, labels, groups, places = zip(*drawn, strict=True)
    with all_or_nothing(model), single_threaded_blas():
        X, y = model._begin(_join(readings), np.concatenate(labels))
        model._class_counts = counts
        runs = None if groups[0] is None else check_groups(X, np.concatenate(groups))
        if arrange:
            order = arrange(dict(places), y, runs)
            X, y, runs = X[order], y[order], None if runs is None else runs[order]
        model._fit(X, y, runs, np.random.default_rng(seed))
        if isinstance(model, Incremental):
            parts = (part for part in over(partial(_summarise, model)) if part is not None)
            model._finish(reduce(add, parts), X, y)
        model._after_fit()
    return model


def _tally(index: int, X: Any, y: Any, groups: Any) -> tuple[Counter[Any], int]:
    if not len(y):
        return Counter(), X.shape[1]
    labels, codes = distinct_labels(X, y)
    return Counter(dict(zip(labels.tolist(), np.bincount(codes).tolist(), strict=True))), X.shape[1]


def _draw(
    classes: Any,
    counts: Ints,
    starts: list[int],
    seed: int,
    most: float,
    index: int,
    X: Any,
    y: Any,
    groups: Any,
) -> tuple[Any, Any, Any, tuple[int, Ints]] | None:
    if not len(y):
        return None
    rows = sample_rows(
        encode_labels(X, y, classes), row_keys(seed, starts[index], len(y)), counts, most
    )
    readings = nw.to_native(nw.from_native(X, pass_through=True)[rows], pass_through=True)
    own_groups = None if groups is None else np.asarray(groups)[rows]
    return readings, np.asarray(y)[rows], own_groups, (index, rows)


def _summarise(model: Classifier, index: int, X: Any, y: Any, groups: Any) -> Any:
    return (
        model._statistics(model._readings(X), encode_labels(X, y, model.classes_))
        if len(y)
        else None
    )


def _join(parts: tuple[Any, ...]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return nw.concat([nw.from_native(part) for part in parts]).to_native()
