"""One sensor's part of a model, which is all that a node needs."""

from dataclasses import dataclass, fields, is_dataclass
from hashlib import blake2b
from typing import Any, Self

import numpy as np

from evifuse.belief import Frame
from evifuse.evidence.source import SensorEvidence
from evifuse.models.base import SensorClassifier
from evifuse.models.inputs import feature_names


@dataclass(frozen=True)
class SensorPart:
    """`levels` are those of a text column, and `model` is the whole model's `fingerprint`."""

    sensor: str
    columns: list[str]
    levels: list[str] | None
    frame: Frame
    evidence: SensorEvidence
    model: str

    @classmethod
    def all_of(cls, model: SensorClassifier) -> list[Self]:
        if not isinstance(model, SensorClassifier):
            raise ValueError(f"{type(model).__name__} is not a fusion model")
        names, identity = feature_names(model), fingerprint(model)
        return [
            cls(
                sensor,
                [names[j] for j in own],
                model.categories_.get(own[0]),
                model.frame_,
                part,
                identity,
            )
            for (sensor, own), part in zip(model.sensors_.items(), model.evidence_, strict=True)
        ]


def fingerprint(model: SensorClassifier) -> str:
    """Six characters that change with anything that gives the sensors' masses their meaning."""
    digest = blake2b(digest_size=3)

    def feed(value: Any) -> None:
        if isinstance(value, np.ndarray):
            digest.update(value.tobytes())
        elif isinstance(value, list | tuple):
            for item in value:
                feed(item)
        elif is_dataclass(value):
            feed([getattr(value, field.name) for field in fields(value)])
        elif not hasattr(value, "get_params"):  # A user's estimator shows in its calibration.
            digest.update(f"{value},".encode())

    feed([model.frame_.labels, list(model.sensors_), model.evidence_])
    return digest.hexdigest()
