"""What a centre remembers of a timeline model's entities: a row of some arrays for each."""

from collections import OrderedDict
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from evifuse.models.timeline.stream import Stream
from evifuse.runtime.arrays import Floats, Ints

# An entry is one message, or one tick of the clock. These numbers are part of the journal's format.
# `SENSOR` is -1 in a tick. `STATED` is the message's own time, and `DIGEST` is of its bytes.
TIME, SENSOR, STATED, DIGEST, READINGS = range(5)
_MOST_ENTRIES = 256  # Between two whole states. It bounds the work of a restart.


def notes_type(columns: int, sensors: int) -> np.dtype[Any]:
    """What is kept beside the model's memory. The layout is part of the journal's format."""
    return np.dtype(
        [
            ("shared", "<i8"),  # Whether it is on the centre's clock, and not on its own.
            ("decisions", "<u8"),
            ("heard", "<f8", (columns,)),
            ("last", "<f8", (columns,)),
            ("stated", "<f8", (sensors, 2)),  # The latest `STATED` and `DIGEST`.
            ("status", "<f8", (sensors, 2)),  # The model's status, and since when.
            ("announced", "<f8", (sensors, 2)),  # The same, as last announced.
        ]
    )


class Saved(NamedTuple):
    """An entity in a journal: its state at some moment, and the entries that followed.

    `nodes` is what `NodeRounds` held of it.
    """

    name: str | int
    notes: NDArray[Any]
    memory: Floats
    entries: Floats
    nodes: bytes

    @classmethod
    def parse(cls, state: bytes, columns: int, sensors: int) -> "Saved":
        end = 4 + int.from_bytes(state[:4])
        name, notes, memory, nodes = msgspec.msgpack.decode(
            state[4:end], type=tuple[str | int, bytes, bytes, bytes]
        )
        return cls(
            name,
            np.frombuffer(notes, notes_type(columns, sensors)).copy(),
            np.frombuffer(memory, "<f8"),
            np.frombuffer(state[end:], "<f8").reshape(-1, READINGS + columns),
            nodes,
        )


def note_readings(notes: NDArray[Any], rows: Ints, entries: Floats) -> None:
    """Keep each column's latest reading, and its time."""
    entry, column = np.nonzero(~np.isnan(entries[:, READINGS:]))
    # Of several values for one place, NumPy assigns the last.
    notes["heard"][rows[entry], column] = entries[entry, TIME]
    notes["last"][rows[entry], column] = entries[entry, READINGS + column]


class Entities:
    """`rows` gives each entity's row, the longest silent first. Rows are reused."""

    def __init__(self, stream: Stream) -> None:
        self.stream, columns = stream, stream.stages.columns
        self.rows: OrderedDict[str, int] = OrderedDict()
        self.names: list[str | int] = []
        self._size = len(columns.names), len(columns.sensors)
        self._blank = np.zeros(1, notes_type(*self._size))
        self._blank["heard"], self._blank["stated"] = -np.inf, -np.inf
        self._blank["last"], self._blank["status"], self._blank["announced"] = np.nan, -1, -1
        self.notes = self._blank.copy()
        self.entity_bytes = self._blank.nbytes + stream.save(0).nbytes
        self._free: list[int] = []
        self._unsaved: dict[int, list[bytes]] = {}
        self._appended: dict[int, int] = {}  # Entries since a whole state, where one is saved.
        entry_bytes = 8 * (READINGS + len(columns.names))
        self._most_entries = min(self.entity_bytes // entry_bytes, _MOST_ENTRIES)

    def add(self, name: str | int) -> int:
        if self._free:
            self.names[row := self._free.pop()] = name
        else:
            row = len(self.names)
            self.names.append(name)
            self.stream.make_room(row + 1)
            if row == len(self.notes):
                self.notes = np.concatenate([self.notes, self._blank.repeat(1 + row // 4)])
        self.rows[str(name)] = row
        return row

    def release(self, row: int) -> None:
        """Clear the row of an entity that has left `rows`, for another to use."""
        self.stream.forget(row)
        self.notes[row] = self._blank[0]
        self.save_whole(row)
        self._free.append(row)

    def log(self, rows: Ints, entries: Floats) -> None:
        """Hold entries for the journal. They are far smaller than the windows that they change."""
        for row, entry in zip(rows.tolist(), entries.astype("<f8", copy=False), strict=True):
            if row in self._appended:
                self._unsaved.setdefault(row, []).append(entry.tobytes())

    def save_whole(self, row: int) -> None:
        """Let the journal's next write be the whole state, which has changed in another way."""
        self._appended.pop(row, None)
        self._unsaved.pop(row, None)

    def addition(self, key: str) -> bytes | None:
        entries = self._unsaved.pop(row := self.rows[key], [])
        count = self._appended.get(row, self._most_entries) + len(entries)
        # Entities that began together should not all be written whole in one commit.
        if count >= self._most_entries * (1 - row % 64 / 128):
            return None
        self._appended[row] = count
        return b"".join(entries)

    def state(self, key: str, nodes: bytes) -> bytes:
        self.save_whole(row := self.rows[key])
        self._appended[row] = 0
        memory = self.stream.save(row).astype("<f8", copy=False)
        whole = msgspec.msgpack.encode(
            (self.names[row], self.notes[row].tobytes(), memory.data, nodes)
        )
        return len(whole).to_bytes(4) + whole

    def parse(self, state: bytes) -> Saved:
        return Saved.parse(state, *self._size)

    def restore(self, row: int, saved: Saved) -> None:
        """Take up all but the entries, which the model has yet to be fed."""
        self.stream.restore(row, saved.memory)
        self.notes[row], self._appended[row] = saved.notes[0], len(saved.entries)
