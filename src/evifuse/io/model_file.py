"""Model files: a zip archive of `model.json` and `.npy` arrays, with no pickle."""

import json
import os
import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from evifuse.io import foreign
from evifuse.io.atomic import replacing
from evifuse.io.codec import ESTIMATORS, Arrays, decode, encode, is_estimator
from evifuse.models.base import SensorClassifier
from evifuse.models.inputs import feature_names
from evifuse.models.part import SensorPart
from evifuse.runtime.extras import MissingExtraError

FORMAT_VERSION = 1
_MANIFEST = "model.json"


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator, or one sensor's part of it, replacing any old file in one step.

    Raises
    ------
    ValueError
        If the model holds something that is not data, such as a callable. The message names it.
    """
    if is_estimator(model):
        check_is_fitted(model)
    elif type(model) is not SensorPart:
        raise ValueError(f"save takes one of {', '.join(ESTIMATORS)}; got {type(model).__name__}")
    arrays: Arrays = {}
    manifest = {"format": "evifuse", "version": FORMAT_VERSION, "model": encode(model, arrays)}
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str], *, trusted: Collection[str] = ()) -> Any:
    """Read a model that `save` wrote. No code in the file is ever run.

    A model that wraps other scikit-learn estimators needs the `skops` extra, and `trusted` must
    name the types in it. The error lists them.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged or cut short, or comes from a newer evifuse.
    """
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                # Nothing is compressed, so a small file cannot unpack into a huge one.
                if sum(m.file_size for m in archive.infolist()) > os.fstat(file.fileno()).st_size:
                    raise ValueError("its members are larger than the file")
                manifest = json.loads(archive.read(_MANIFEST))
                if (version := manifest["version"]) <= FORMAT_VERSION:
                    return _checked(
                        decode(manifest["model"], foreign.unpack(_read_arrays(archive), trusted))
                    )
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


def _read_arrays(archive: zipfile.ZipFile) -> Arrays:
    arrays = {}
    for name in archive.namelist():
        if name.endswith(".npy"):
            with archive.open(name) as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
            # Kernels take only this machine's byte order.
            arrays[name[:-4]] = array.astype(array.dtype.newbyteorder("="), copy=False)
    return arrays


def _checked(model: Any) -> Any:
    """Each part checks its own shapes; running one row shows that the parts fit together."""
    if isinstance(model, SensorPart):
        model.evidence.report(np.zeros((1, len(model.columns))), model.frame)
        return model
    if not len(names := feature_names(model)) == len(set(names)) == model.n_features_in_:
        raise ValueError("it does not name each column once")
    if isinstance(model, SensorClassifier):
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
