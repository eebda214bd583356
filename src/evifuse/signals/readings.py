"""Raw rows, as the stages over time take them."""

from typing import NamedTuple

import numpy as np

from evifuse.runtime.arrays import Floats, Ints

# A sensor that says it has no reading, unlike one that says nothing, is not "unchanged".
WITHDRAWN = np.inf


class Readings(NamedTuple):
    """Rows in the order of their arrival. The rows of several recordings may be interleaved.

    Attributes
    ----------
    time : ndarray of shape (rows,)
        In seconds.
    recording : ndarray of shape (rows,)
        Numbered from 0.
    values : ndarray of shape (rows, columns)
        NaN is no reading at that time. A state is its code.
    """

    time: Floats
    recording: Ints
    values: Floats

    def take(self, rows: Ints | slice) -> "Readings":
        return Readings(self.time[rows], self.recording[rows], self.values[rows])


def gaps_between(time: Floats, recording: Ints) -> Floats:
    """The time from each row to the next, which is 0 at a recording's end or a step back."""
    return np.append(np.maximum(np.diff(time), 0) * (np.diff(recording) == 0), 0)[: len(time)]
