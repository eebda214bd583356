"""The rows that a timeline centre has gathered, and has yet to run its model on."""

import numpy as np

from evifuse.models.inputs import clip_readings
from evifuse.models.missing_values import without_sentinels
from evifuse.models.timeline.columns import Columns
from evifuse.network.node_rounds import Reports
from evifuse.network.row_decoder import Cells
from evifuse.network.timeline_entities import READINGS
from evifuse.runtime.arrays import Floats, Ints

_MOST_CELLS = 1 << 20


class Batch:
    """Rows cost little until `take` makes arrays of them.

    Attributes
    ----------
    most : int
        How many rows it should hold.
    latest : dict
        The time of each entity's last row here.
    stated : dict
        By entity and sensor, the last time that a message here gave itself, and its digest.
    """

    def __init__(self, columns: Columns) -> None:
        names, missing = columns.names, columns.missing
        self._width, self.most = READINGS + len(names), 1 + _MOST_CELLS // (len(names) + 16)
        self._missing = {j: missing[name] for j, name in enumerate(names) if name in missing}
        self._clear()

    def put(
        self,
        row: int,
        time: float,
        sensor: int,
        stated: float,
        digest: int,
        cells: Cells,
        reports: Reports | None,
    ) -> None:
        """Add a row, with the nodes' `reports` that stand for its entity."""
        self.size += 1
        self.latest[row] = time
        self._standing.append(reports)
        self._heads += time, sensor, stated, digest, row, len(cells)
        self._columns += cells
        self._values += cells.values()

    def take(self) -> tuple[Ints, Floats, list[Reports | None]]:
        """Empty it, and give each entry's entity, the entries, and each one's reports."""
        heads, values = np.array(self._heads).reshape(-1, READINGS + 2), np.array(self._values)
        rows, counts = heads[:, READINGS:].T.astype(np.int64, order="C")
        entries = np.full((len(heads), self._width), np.nan)
        entries[:, :READINGS] = heads[:, :READINGS]
        readings = entries[:, READINGS:]
        places = np.arange(len(heads)).repeat(counts), np.array(self._columns, np.int64)
        readings[places] = np.where(np.isinf(values), values, clip_readings(values))
        readings[:] = without_sentinels(readings, self._missing)
        standing = self._standing
        self._clear()
        return rows, entries, standing

    def _clear(self) -> None:
        self.size = 0
        self.latest: dict[int, float] = {}
        self.stated: dict[tuple[int, int], tuple[float, float]] = {}
        self._standing: list[Reports | None] = []
        self._heads: list[float] = []
        self._columns: list[int] = []
        self._values: list[float] = []
