"""One sensor's part of a model, which is all that a node needs."""

from dataclasses import dataclass
from typing import Self

from evifuse.belief import Frame
from evifuse.evidence.source import SensorEvidence
from evifuse.models.base import SensorClassifier
from evifuse.models.inputs import feature_names


@dataclass(frozen=True)
class SensorPart:
    """`levels` are those of a text column, and `model` is the whole model's `fingerprint_`."""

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
        names = feature_names(model)
        return [
            cls(
                sensor,
                [names[j] for j in own],
                model.categories_.get(own[0]),
                model.frame_,
                part,
                model.fingerprint_,
            )
            for (sensor, own), part in zip(model.sensors_.items(), model.evidence_, strict=True)
        ]
