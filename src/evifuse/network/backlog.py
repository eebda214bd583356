"""Date the messages that waited in a broker and have no time of their own.

The broker tells only the earliest that they can have come, and keeps their order. Dated then, a
backlog would look like a burst and a long silence; dated on arrival, it would pass for fresh. So
each reading of a sensor that keeps a pace is taken to follow its last by that pace.
"""

import numpy as np

from evifuse.network.row_decoder import Cells
from evifuse.network.timeline_entities import Entities

_STEADY = 1.5  # A sensor keeps a pace if its long gaps are within this many times its median.


class Backlog:
    def __init__(self, entities: Entities) -> None:
        self._entities, habits = entities, entities.stream.stages.windows.habits
        steady = np.isfinite(habits.patience) & (habits.long_gap <= _STEADY * habits.pace)
        self._pace: list[float] = np.where(steady, habits.pace, 0).tolist()
        self._clocks: dict[tuple[int, int], float] = {}

    def date(self, row: int, cells: Cells, since: float) -> float:
        """When these readings probably came, which is no earlier than `since`."""
        times = []
        for column in cells:
            if pace := self._pace[column]:
                if (last := self._clocks.get((row, column))) is None:
                    last = float(self._entities.notes["heard"][row, column])
                self._clocks[row, column] = time = max(last + pace, since)
                times.append(time)
        return min(times, default=since)

    def end(self) -> None:
        self._clocks.clear()
