"""The centre's state and its undelivered decisions, in SQLite.

The journal holds the current state, not a history, so it is bounded as the entities are. A large
state is not written at each change: a few `additions` follow it, until it is written again.
"""

import os
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from evifuse.network.centres import Legend, hand_over
from evifuse.network.messages import Decision
from evifuse.network.protocol import Centre

_APPLICATION_ID = int.from_bytes(b"evif")
# Each step makes the next format of the one before, and the first starts from an empty file.
_STEPS = (
    f"""
    CREATE TABLE model (fingerprint TEXT NOT NULL);
    CREATE TABLE entities (name TEXT PRIMARY KEY, state BLOB NOT NULL);
    CREATE TABLE senders (sensor TEXT, node TEXT, seq INTEGER, time REAL,
                          PRIMARY KEY (sensor, node)) WITHOUT ROWID;
    CREATE TABLE outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, decision BLOB NOT NULL);
    PRAGMA application_id = {_APPLICATION_ID};
    """,
    """
    ALTER TABLE model ADD COLUMN legend BLOB;
    CREATE TABLE additions (number INTEGER PRIMARY KEY, name TEXT NOT NULL, bytes BLOB NOT NULL);
    CREATE INDEX additions_by_name ON additions (name);
    CREATE TABLE receipts (total INTEGER PRIMARY KEY, receipts BLOB NOT NULL);
    """,
)
FORMAT_VERSION = len(_STEPS)
_RECEIPTS = 8192  # More than a broker may have unacknowledged, and fewer than it has numbers.
# The outbox's number for a decision, and the decision.
Posting = tuple[int, Decision]


class Journal:
    """Opens or creates the journal at `path`, and restores `centre` from it as of `now`.

    If the journal is another model's, the centre takes over as in `hand_to`.

    Attributes
    ----------
    receipts : deque of int
        Those of the latest messages that were stored, by which a redelivery is known.

    Raises
    ------
    ValueError
        If the file is no journal, is newer, or is in use.
    """

    def __init__(self, path: str | os.PathLike[str], centre: Centre, now: float) -> None:
        self._path, self._centre, self._delivered = path, centre, list[int]()
        self.receipts, self._total = deque[int](maxlen=_RECEIPTS), 0
        try:
            self._database = sqlite3.connect(path, timeout=1)
        except sqlite3.Error as error:
            raise ValueError(f"cannot use the journal {path}: {error}") from error
        try:
            self._prepare()
            for total, receipts in self._database.execute("SELECT * FROM receipts ORDER BY total"):
                self._total = total
                self.receipts.extend(msgspec.msgpack.decode(receipts, type=list[int]))
            self.hand_to(centre, now)
        except (sqlite3.Error, OSError, msgspec.DecodeError, ValueError) as error:
            self._database.close()
            cause = "another centre is using it" if "locked" in str(error) else error
            raise ValueError(f"cannot use the journal {path}: {cause}") from error

    def hand_to(self, centre: Centre, now: float) -> list[Posting]:
        """Let a new centre go on from the last commit, and return any decisions that it makes.

        Under the same model it has the whole state. Under another it starts from each sensor's
        latest reading. Undelivered decisions stay in either case.
        """
        database, legend = self._database, msgspec.json.encode(Legend.of(centre.model))
        found = database.execute("SELECT fingerprint, legend FROM model").fetchone() or (None, None)
        senders = database.execute("SELECT sensor, node, seq, time FROM senders")
        centre.numbering.last = {row[:2]: row[2:] for row in senders}
        centre.changed, centre.numbering.changed, decisions = set(), set(), []
        if same := found[0] == centre.fingerprint and found[1] in (None, legend):
            centre.resume(self._states(), now)
        elif found[1] is not None:
            old = msgspec.json.decode(found[1], type=Legend)
            decisions = hand_over(old, self._states(), centre, now)
        with self._transaction():
            if not same:
                database.execute("DELETE FROM entities")
                database.execute("DELETE FROM additions")
            database.execute(
                "REPLACE INTO model (rowid, fingerprint, legend) VALUES (1, ?, ?)",
                [centre.fingerprint, legend],
            )
            postings = self._write(centre, decisions)
        self._centre = centre
        return postings

    def commit(self, decisions: Sequence[Decision], receipts: Sequence[int] = ()) -> list[Posting]:
        """Store the centre's changes and its new decisions in one transaction, flushed to disk.

        Call it after `centre.decisions()`. Only then may the messages be acknowledged.
        It raises `OSError` if the disk fails or is full, and the file then keeps its last state.
        """
        centre = self._centre
        if not (centre.changed or centre.numbering.changed or decisions or self._delivered):
            return []
        with self._transaction() as database:
            if receipts:
                self.receipts.extend(receipts)
                self._total += len(receipts)
                packed = msgspec.msgpack.encode(receipts)
                database.execute("INSERT INTO receipts VALUES (?, ?)", [self._total, packed])
                database.execute("DELETE FROM receipts WHERE total < ?", [self._total - _RECEIPTS])
            return self._write(centre, decisions)

    def undelivered(self) -> list[Posting]:
        """The stored decisions that the broker is not known to have, oldest first."""
        rows = self._database.execute("SELECT number, decision FROM outbox ORDER BY number")
        return [(number, msgspec.json.decode(text, type=Decision)) for number, text in rows]

    def delivered(self, numbers: Iterable[int]) -> None:
        """Let the next commit drop these decisions. Until then a crash only repeats them."""
        self._delivered.extend(numbers)

    def close(self) -> None:
        self._database.close()

    def _states(self) -> Iterator[bytes]:
        query = "SELECT bytes FROM additions WHERE name = ? ORDER BY number"
        for name, state in self._database.execute("SELECT name, state FROM entities"):
            yield state + b"".join(more for (more,) in self._database.execute(query, [name]))

    def _write(self, centre: Centre, decisions: Sequence[Decision]) -> list[Posting]:
        database, entities, changed = self._database, centre.entities, centre.changed or set()
        last, senders = centre.numbering.last, centre.numbering.changed or set()
        numbers = [sender + last[sender] for sender in senders if sender in last]
        gone = [sender for sender in senders if sender not in last]
        added = {key: centre.addition(key) for key in changed if key in entities}
        whole = [key for key, more in added.items() if more is None]
        dropped = changed - added.keys()
        database.executemany("REPLACE INTO senders VALUES (?, ?, ?, ?)", numbers)
        database.executemany("DELETE FROM senders WHERE sensor = ? AND node = ?", gone)
        database.executemany("DELETE FROM entities WHERE name = ?", zip(dropped))
        database.executemany("DELETE FROM additions WHERE name = ?", zip([*whole, *dropped]))
        states = ((key, centre.state(key)) for key in whole)
        database.executemany("REPLACE INTO entities VALUES (?, ?)", states)
        additions = [pair for pair in added.items() if pair[1]]
        database.executemany("INSERT INTO additions (name, bytes) VALUES (?, ?)", additions)
        database.executemany("DELETE FROM outbox WHERE number = ?", zip(self._delivered))
        changed.clear()
        senders.clear()
        self._delivered.clear()
        insert = "INSERT INTO outbox (decision) VALUES (?)"
        return [
            (database.execute(insert, [msgspec.json.encode(decision)]).lastrowid or 0, decision)
            for decision in decisions
        ]

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._database as database:
                yield database
        except sqlite3.Error as error:
            raise OSError(
                f"cannot write the journal {self._path}: {error}; check the space on its disk. "
                "The broker keeps the evidence that was not stored"
            ) from error

    def _prepare(self) -> None:
        database = self._database

        def ask(query: str) -> int:
            return int(database.execute(query).fetchone()[0])

        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("PRAGMA fullfsync = ON")  # On macOS, fsync stops at the drive's cache.
        version = 0
        if ask("SELECT count(*) FROM sqlite_master"):
            if ask("PRAGMA application_id") != _APPLICATION_ID:
                raise ValueError("it is some other program's database")
            if (version := ask("PRAGMA user_version")) > FORMAT_VERSION:
                raise ValueError(f"it has format {version}, newer than this evifuse reads")
        if steps := "".join(_STEPS[version:]):
            database.executescript(f"BEGIN; {steps} PRAGMA user_version = {FORMAT_VERSION}; COMMIT")
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
