"""What the first stage of every model provides."""

from typing import Protocol

from evifuse.belief import Frame, Mass
from evifuse.runtime.arrays import Floats


class SensorEvidence(Protocol):
    """One sensor's part of a model: all that a node needs to speak for that sensor."""

    def report(self, readings: Floats, frame: Frame) -> tuple[Mass, Floats]:
        """Turn readings of shape (rows, the sensor's columns) into a mass and a health per row.

        Health runs from 0 (absent, so the mass is not used) to 1.
        """
        ...
