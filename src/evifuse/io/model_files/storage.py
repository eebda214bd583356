"""`save` and `load`."""

import os
import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from evifuse.io.model_files import archive, foreign
from evifuse.io.model_files.encoding import decode, encode
from evifuse.io.model_files.migrations import FORMAT_VERSION, migrate
from evifuse.io.model_files.migrations.wrapped_1 import moved
from evifuse.io.model_files.schema import ESTIMATORS, estimator_tag
from evifuse.models.base import SensorClassifier
from evifuse.models.inputs import feature_names
from evifuse.models.part import SensorPart
from evifuse.models.timeline.node_part import TimelinePart
from evifuse.runtime.checks import check_count
from evifuse.runtime.extras import MissingExtraError
from evifuse.signals.readings import Readings


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator, or one sensor's part of it, replacing any old file in one step.

    Raises
    ------
    ValueError
        If the model holds something that is not data, such as a callable. The message names it.
    """
    if estimator_tag(model):
        check_is_fitted(model)
    elif type(model) not in (SensorPart, TimelinePart):
        names = ", ".join(estimator.name for estimator in ESTIMATORS.values())
        raise ValueError(f"save takes one of {names}; got {type(model).__name__}")
    arrays: archive.Arrays = {}
    manifest = {"format": "evifuse", "version": FORMAT_VERSION, "model": encode(model, arrays)}
    archive.write(path, manifest, arrays)


def load(path: str | os.PathLike[str], *, trusted: Collection[str] = ()) -> Any:
    """Read a model that `save` wrote, in this format or an earlier one. No code in it is run.

    A model that wraps other scikit-learn estimators needs the `skops` extra, and `trusted` must
    name the types in it. The error lists them.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged or cut short, or comes from a newer evifuse.
    """
    with Path(path).open("rb") as file:
        try:
            manifest = archive.read_manifest(file)
            check_count("its format version", version := manifest["version"])
            if version <= FORMAT_VERSION:
                arrays = archive.read_arrays(file)
                model = migrate(manifest["model"], arrays, version)
                trusted = [*trusted, *map(moved, trusted)]  # Trust follows a class that moved.
                return _checked(decode(model, foreign.unpack(arrays, trusted)))
        except (foreign.UntrustedError, MissingExtraError):
            raise
        except zipfile.BadZipFile as error:
            raise ValueError(
                f"{path} is not an evifuse model, or is truncated or damaged: {error}"
            ) from error
        except Exception as error:  # A damaged file can break any step in any way.
            raise ValueError(f"{path} is not a valid evifuse model: {error}") from error
    raise ValueError(
        f"{path} has model format {version}, newer than this evifuse reads ({FORMAT_VERSION}); "
        "upgrade evifuse"
    )


def _checked(model: Any) -> Any:
    """Each part checks its own shapes; running one row shows that the parts fit together."""
    if isinstance(model, SensorPart):
        model.evidence.report(np.zeros((1, len(model.columns))), model.frame)
        return model
    if isinstance(model, TimelinePart):
        one = Readings(np.zeros(1), np.zeros(1, np.int64), np.zeros((1, len(model.part.columns))))
        next(model.reports(one, model.windows.memory(1)))
        return model
    if hasattr(model, "trailing_"):
        model.transform(model.columns_.blank_row())
        return model
    if hasattr(model, "stages_"):
        _checked(model.classifier_)
        model.predict_set(model.stages_.columns.blank_row())
        return model
    if not len(names := feature_names(model)) == len(set(names)) == model.n_features_in_:
        raise ValueError("it does not name each column once")
    if isinstance(model, SensorClassifier):
        if not isinstance(model.fingerprint_, str):
            raise ValueError("its fingerprint is not text")
        model.sensor_summary()
    row = np.zeros((1, model.n_features_in_))
    with warnings.catch_warnings(action="ignore"):  # The row has no column names.
        if not hasattr(model, "predict_proba"):
            model.transform(row)
            return model
        proba = model.predict_proba(row)
    if proba.shape != (1, len(model.classes_)) or not np.isclose(proba.sum(), 1):
        raise ValueError("it does not give a probability for each class")
    return model
