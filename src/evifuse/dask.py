"""Fit and predict on Dask data frames, on whichever scheduler Dask is set to use."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from evifuse.models.partitions import Model, fit_partitions
from evifuse.prediction.predictor import Predictor
from evifuse.runtime.extras import import_extra
from evifuse.runtime.threads import with_settings

_dask = import_extra("dask", "dask", "evifuse.dask")


def fit(model: Model, X: Any, y: Any, groups: Any = None) -> Model:
    """Fit `model` as its own `fit` would on the computed frame, a partition at a time.

    Parameters
    ----------
    model : classifier
    X : dask.dataframe.DataFrame of shape (rows, columns)
        It is computed up to three times, and must give the same rows each time.
    y : dask.dataframe.Series of shape (rows,)
    groups : dask.dataframe.Series of shape (rows,), optional
        Like `y`, partitioned as `X` is, as the columns of one frame are.
    """
    columns = [X, y] if groups is None else [X, y, groups]
    if len({getattr(column, "npartitions", None) for column in columns}) > 1:
        raise ValueError("X, y and groups must be Dask collections with the same partitions")
    # Optimised apart, each would have its small partitions merged in a different way.
    parts = [column.to_delayed(optimize_graph=False) for column in columns]
    if groups is None:
        parts.append([None] * X.npartitions)

    def over(work: Callable[..., Any]) -> Any:
        # As one node of the graph, the model inside `work` travels once.
        shared = _dask.delayed(partial(_same, with_settings(work)))()
        jobs = enumerate(zip(*parts, strict=True))
        return _dask.compute(*(shared(index, *part) for index, part in jobs))

    return fit_partitions(model, over)


def predict(model: Any, X: Any, **options: Any) -> Any:
    """The columns of ``evifuse predict`` as a lazy frame, with the index and partitions of `X`.

    Parameters
    ----------
    model : fitted fusion model
    X : dask.dataframe.DataFrame of shape (rows, columns)
        The model finds its columns by name, if it was fitted with names.
    **options
        `explain`, `coverage` or `error_rate`, for the default model.
    """
    predictor = Predictor(model, **options)
    if hasattr(model, "feature_names_in_"):
        X = X[list(model.feature_names_in_)]
    shared = _dask.delayed(partial(_same, with_settings(predictor)))()
    return X.map_partitions(_predict_partition, shared, meta=_predict_partition(X._meta, predictor))


def _predict_partition(rows: Any, predictor: Callable[[Any], Any]) -> Any:
    # A model refuses an empty table, so a row of missing readings stands in to give the columns.
    given = rows if len(rows) else type(rows)(np.nan, [0], rows.columns)
    return predictor(given).head(len(rows)).to_pandas().set_axis(rows.index)


def _same(value: Any) -> Any:
    return value
