"""One sensor's part of a model, which is all that a node needs."""

from dataclasses import dataclass, field
from typing import Self

from evifuse.belief import Frame
from evifuse.evidence.protocol import SensorEvidence
from evifuse.models.base import SensorClassifier
from evifuse.models.inputs import clip_readings, feature_names
from evifuse.models.missing_values import MissingValues, without_sentinels
from evifuse.runtime.arrays import Floats


@dataclass(frozen=True)
class SensorPart:
    """`levels` are those of a text column, and `model` is the whole model's `fingerprint_`.

    `missing_values` and `units` are the model's, by position among `columns`.
    """

    sensor: str
    columns: list[str]
    levels: list[str] | None
    frame: Frame
    evidence: SensorEvidence
    model: str
    missing_values: MissingValues = field(default_factory=dict)
    units: dict[int, str] = field(default_factory=dict)

    def clean(self, readings: Floats) -> Floats:
        """The readings as `evidence` takes them: bounded, and with NaN for no reading."""
        return clip_readings(without_sentinels(readings, self.missing_values))

    @classmethod
    def all_of(cls, model: SensorClassifier) -> list[Self]:
        if not isinstance(model, SensorClassifier):
            raise ValueError(f"{type(model).__name__} is not a fusion model")
        names, missing, units = feature_names(model), model.missing_values_, model.units_
        return [
            cls(
                sensor,
                [names[j] for j in own],
                model.categories_.get(own[0]),
                model.frame_,
                part,
                model.fingerprint_,
                {at: missing[j] for at, j in enumerate(own) if j in missing},
                {at: units[j] for at, j in enumerate(own) if j in units},
            )
            for (sensor, own), part in zip(model.sensors_.items(), model.evidence_, strict=True)
        ]
