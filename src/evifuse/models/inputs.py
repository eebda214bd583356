"""Validation of readings, labels and groups, shared by every estimator."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.utils import (
    assert_all_finite,
    check_consistent_length,
    check_random_state,
    column_or_1d,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from evifuse.models.sensors import column_names
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.jit import kernel
from evifuse.runtime.threads import run_blocks

_LARGEST = 1e100


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """Put the estimator back as it was if a fit fails, so that it is never half old, half new."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def check_readings(estimator: Any, X: Any, *, reset: bool) -> Floats:
    """`X` as floats with NaN for missing readings, after checking its columns against the fit."""
    if isinstance(X, Mapping) and not hasattr(X, "shape"):  # One sparse format is a dict too.
        raise TypeError(
            "X must be one array or data frame with a row for each case, not a mapping; put the "
            "sensors' arrays side by side with np.hstack, and give their columns in `sensors`"
        )
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    readings: Floats = (
        X if not reset and _is_ready(estimator, X) else _validated(estimator, X, reset)
    )
    flat = readings.ravel(order="K")
    if not any(run_blocks(lambda part: _any_huge(flat[part]), len(flat), 1 << 20)):
        return readings
    if len(infinite := np.argwhere(np.isinf(readings))):
        row, column = infinite[0]
        raise ValueError(
            f"row {row}, column {feature_names(estimator)[column]!r} is infinite; "
            "use NaN for a missing reading"
        )
    return clip_readings(readings)


def clip_readings(readings: Floats) -> Floats:
    """Bound the readings, so that their squares stay finite."""
    return np.clip(readings, -_LARGEST, _LARGEST)


def check_labels(estimator: Any, X: Floats, y: Any, classes: Any = None) -> tuple[Any, Ints]:
    """The sorted classes, which are those of `y` unless given, and each row's index among them."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    if classes is None:
        classes, codes = distinct_labels(X, y)
    else:
        classes = distinct_labels(classes, classes)[0]
        codes = encode_labels(X, y, classes)
    if len(classes) < 2:
        raise ValueError(f"fitting needs 2 classes or more, but y has 1 class, {classes[0]}")
    return classes, codes


def distinct_labels(X: Any, y: Any) -> tuple[Any, Ints]:
    """The sorted labels that occur, and each row's index among them."""
    y = column_or_1d(_as_array(y), warn=True)
    check_consistent_length(X, y)
    labels, codes = _encode(y, "label")
    if labels.dtype.kind in "fc":
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
    return labels, codes


def encode_labels(X: Any, y: Any, classes: Any) -> Ints:
    """Each row's index among `classes`."""
    labels, codes = distinct_labels(X, y)
    positions = {label: k for k, label in enumerate(classes.tolist())}
    if unknown := [label for label in labels.tolist() if label not in positions]:
        raise ValueError(f"the label {unknown[0]!r} is not among the classes {list(positions)}")
    return np.array([positions[label] for label in labels.tolist()], np.int64).take(codes)


def check_groups(X: Any, groups: Any) -> Ints | None:
    """Each row's group as an index."""
    if groups is None:
        return None
    groups = column_or_1d(_as_array(groups))
    check_consistent_length(X, groups)
    return _encode(groups, "group")[1]


def feature_names(estimator: Any) -> list[str]:
    return column_names(estimator.n_features_in_, getattr(estimator, "feature_names_in_", None))


def seed_of(random_state: Any) -> int:
    """A seed from any of scikit-learn's forms of `random_state`, or from a NumPy generator."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31))


def _validated(estimator: Any, X: Any, reset: bool) -> Any:
    try:
        return validate_data(estimator, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
    except TypeError as error:  # Among Python objects, NumPy takes None for NaN, but not pd.NA.
        if "'NAType'" not in str(error):
            raise
    table = import_module("pandas").DataFrame(X)
    filled = type(table)(np.where(table.isna(), np.nan, table), columns=table.columns)
    return _validated(estimator, filled, reset)


def _is_ready(estimator: Any, X: Any) -> bool:
    """Whether scikit-learn's validation, which costs more than predicting a row, has no work."""
    return (
        type(X) is np.ndarray
        and X.dtype == np.float64
        and X.shape[1:] == (estimator.n_features_in_,)
        and len(X) > 0
        and not hasattr(estimator, "feature_names_in_")
    )


def _as_array(values: Any) -> Any:
    """Keep the values' types: NumPy makes text of a mixed list, scikit-learn floats of `Int64`."""
    if isinstance(values, list | tuple) and len({isinstance(v, str) for v in values}) > 1:
        return np.array(values, object)
    return np.asarray(values) if hasattr(values, "to_numpy") else values


def _encode(values: Any, noun: str) -> tuple[Any, Ints]:
    if values.dtype != object:
        if len(missing := np.flatnonzero(values != values)):
            raise ValueError(f"row {missing[0]} has no {noun}")
        distinct = np.unique(values)
        return distinct, np.searchsorted(distinct, values)
    # Hashing is many times faster than sorting Python objects.
    seen: dict[Any, int] = {}
    codes = np.fromiter((seen.setdefault(v, len(seen)) for v in values), np.int64, len(values))
    for value, code in seen.items():
        # Equality with itself is false for NaN, and no boolean at all for pandas' NA.
        if value is None or not isinstance(same := value == value, bool | np.bool_) or not same:
            raise ValueError(f"row {np.argmax(codes == code)} has no {noun}")
    try:
        distinct, order = np.unique(np.fromiter(seen, object), return_inverse=True)
    except TypeError:
        kinds = " and ".join(sorted({type(value).__name__ for value in seen}))
        raise ValueError(f"the {noun}s cannot be sorted: they are of type {kinds}") from None
    return distinct, order[codes]


@kernel
def _any_huge(values: Floats) -> bool:
    count = 0
    for i in range(len(values)):
        count += abs(values[i]) > _LARGEST
    return count > 0
