"""The centre's state and its undelivered decisions, in SQLite.

The journal holds the current state, not a history, so it is bounded as the entities are.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from evifuse.network.centre import FusionCentre
from evifuse.network.messages import Decision

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"evif")
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE model (fingerprint TEXT NOT NULL);
    CREATE TABLE entities (name TEXT PRIMARY KEY, state BLOB NOT NULL);
    CREATE TABLE senders (sensor TEXT, node TEXT, seq INTEGER, time REAL,
                          PRIMARY KEY (sensor, node)) WITHOUT ROWID;
    CREATE TABLE outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, decision BLOB NOT NULL);
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""
# The outbox's number for a decision, and the decision.
Posting = tuple[int, Decision]


class Journal:
    """Opens or creates the journal at `path`, and restores `centre` from it as of `now`.

    Raises
    ------
    ValueError
        If the file is no journal, is newer, belongs to another model, or is in use.
    """

    def __init__(self, path: str | os.PathLike[str], centre: FusionCentre, now: float) -> None:
        self._path, self._centre, self._delivered = path, centre, list[int]()
        try:
            self._database = sqlite3.connect(path, timeout=1)
        except sqlite3.Error as error:
            raise ValueError(f"cannot use the journal {path}: {error}") from error
        try:
            self._prepare()
            states = self._database.execute("SELECT state FROM entities")
            centre.resume((state for (state,) in states), now)
            senders = self._database.execute("SELECT sensor, node, seq, time FROM senders")
            centre.numbering.last = {row[:2]: row[2:] for row in senders}
        except (sqlite3.Error, msgspec.DecodeError, ValueError) as error:
            self._database.close()
            cause = "another centre is using it" if "locked" in str(error) else error
            raise ValueError(f"cannot use the journal {path}: {cause}") from error
        centre.changed, centre.numbering.changed = set(), set()

    def commit(self, decisions: Sequence[Decision]) -> list[Posting]:
        """Store the centre's changes and its new decisions in one transaction, flushed to disk.

        Call it after `centre.decisions()`. Only then may the messages be acknowledged.
        It raises `OSError` if the disk fails or is full, and the file then keeps its last state.
        """
        entities, changed = self._centre.entities, self._centre.changed or set()
        last, senders = self._centre.numbering.last, self._centre.numbering.changed or set()
        if not (changed or senders or decisions or self._delivered):
            return []
        states = [(key, self._centre.state(key)) for key in changed if key in entities]
        dropped = [(key,) for key in changed if key not in entities]
        numbers = [sender + last[sender] for sender in senders if sender in last]
        gone = [sender for sender in senders if sender not in last]
        with self._transaction() as database:
            database.executemany("REPLACE INTO senders VALUES (?, ?, ?, ?)", numbers)
            database.executemany("DELETE FROM senders WHERE sensor = ? AND node = ?", gone)
            database.executemany("REPLACE INTO entities VALUES (?, ?)", states)
            database.executemany("DELETE FROM entities WHERE name = ?", dropped)
            database.executemany("DELETE FROM outbox WHERE number = ?", zip(self._delivered))
            insert = "INSERT INTO outbox (decision) VALUES (?)"
            postings = [
                (database.execute(insert, [msgspec.json.encode(decision)]).lastrowid or 0, decision)
                for decision in decisions
            ]
        changed.clear()
        senders.clear()
        self._delivered.clear()
        return postings

    def undelivered(self) -> list[Posting]:
        """The stored decisions that the broker is not known to have, oldest first."""
        rows = self._database.execute("SELECT number, decision FROM outbox ORDER BY number")
        return [(number, msgspec.json.decode(text, type=Decision)) for number, text in rows]

    def delivered(self, numbers: Iterable[int]) -> None:
        """Let the next commit drop these decisions. Until then a crash only repeats them."""
        self._delivered.extend(numbers)

    def close(self) -> None:
        self._database.close()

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
        database, fingerprint = self._database, self._centre.fingerprint

        def ask(query: str) -> object:
            return (database.execute(query).fetchone() or [None])[0]

        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("PRAGMA fullfsync = ON")  # On macOS, fsync stops at the drive's cache.
        if not ask("SELECT count(*) FROM sqlite_master"):
            database.executescript(_SCHEMA)
        if ask("PRAGMA application_id") != _APPLICATION_ID:
            raise ValueError("it is some other program's database")
        if (version := ask("PRAGMA user_version")) != FORMAT_VERSION:
            raise ValueError(f"it has format {version}, newer than this evifuse reads")
        if ask("SELECT fingerprint FROM model") not in (None, fingerprint):
            raise ValueError("it holds evidence for another model; use a new journal")
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        with database:
            database.execute("REPLACE INTO model (rowid, fingerprint) VALUES (1, ?)", [fingerprint])
