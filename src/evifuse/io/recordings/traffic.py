"""What a log's messages said, field by field, and the rows that a model makes of it."""

import heapq
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations
from operator import attrgetter
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from evifuse.io.recordings import payloads
from evifuse.io.recordings.clock import Clock
from evifuse.io.recordings.message_log import Message, read_messages
from evifuse.io.recordings.payloads import UNAVAILABLE, Value
from evifuse.io.tables.table import TableError
from evifuse.models.timeline.columns import TIME
from evifuse.runtime.arrays import Floats, Ints

CLOCK = Clock((TIME,), example=pl.Series(TIME, [0.0]))
Spans = dict[str, list[float]]  # When each topic was first and last heard.


@dataclass(frozen=True, slots=True)
class Channel:
    """One field's `values`, and the numbers of the messages that they were `in_messages`."""

    in_messages: "array[int]" = field(default_factory=lambda: array("q"))
    values: list[Value] = field(default_factory=list)


@dataclass(frozen=True)
class Traffic:
    """One recording's messages, numbered in order of arrival.

    Attributes
    ----------
    time : ndarray of shape (messages,)
    channels : dict
        Each topic's channels, by their fields.
    offline : dict
        The messages on each topic that said ``offline``.
    notes : list of str
    """

    time: Floats
    channels: dict[str, dict[str, Channel]]
    offline: dict[str, list[int]]
    notes: list[str]

    @classmethod
    def read(cls, files: Sequence[Path], wanted: Callable[[str], bool]) -> Self:
        """Read the files as one, and keep the fields of the topics that are `wanted`."""
        skipped, time, wanted = Counter[str](), array("d"), cache(wanted)
        channels = defaultdict[str, dict[str, Channel]](lambda: defaultdict(Channel))
        offline = defaultdict[str, list[int]](list)
        for at, message in enumerate(_merged(files, skipped)):
            time.append(message.time)
            if payloads.is_offline(message.payload):
                offline[message.topic].append(at)
            elif wanted(message.topic):
                own = channels[message.topic]
                for name, value in payloads.fields(message.payload).items():
                    channel = own[name]
                    channel.in_messages.append(at)
                    channel.values.append(value)
        notes = [f"{name}: skipped lines that are torn: {n:,}." for name, n in skipped.items()]
        plain = {topic: dict(own) for topic, own in channels.items()}
        return cls(np.asarray(time), plain, dict(offline), notes)

    def readings(
        self, sensors: Mapping[str, Sequence[str]], levels: Mapping[str, Sequence[str]]
    ) -> tuple[Ints, pl.DataFrame]:
        """The messages that are rows, and the sensors' columns. `levels` are those of states."""
        found = {
            column: self._said(topic, payloads.field_of(topic, column), levels.get(column))
            for topic, own in sensors.items()
            for column in own
        }
        is_row = np.zeros(len(self.time), bool)
        for messages, _ in found.values():
            is_row[messages] = True
        rows, columns = np.flatnonzero(is_row), []
        for name, (messages, numbers) in found.items():
            values = np.full(len(rows), np.nan)
            values[np.searchsorted(rows, messages)] = numbers
            column = pl.Series(name, values, nan_to_null=True)
            if name in levels:
                states = [*levels[name], UNAVAILABLE]
                codes = column.clip(upper_bound=len(states) - 1).cast(pl.UInt32)
                column = pl.Series(name, states, pl.Enum(states)).gather(codes)
            columns.append(column)
        return rows, pl.DataFrame(columns)

    def standing(self, topic: str, name: str, rows: Ints) -> pl.Series:
        """At each of these messages, the field's latest value as text, unless it is withdrawn."""
        channel, gone = self.channels.get(topic, {}).get(name, Channel()), self._gone(topic)
        states = [None if v == UNAVAILABLE else payloads.state(v) for v in channel.values]
        messages = np.r_[np.asarray(channel.in_messages), gone]
        order = np.argsort(messages)
        said = pl.Series([None, *states, *[None] * len(gone)], dtype=pl.String)
        time = np.maximum.accumulate(self.time)  # The recorder's clock may have been set back.
        # Among equal times the label counts first, but not across such a step.
        ends = np.searchsorted(time, time[rows], "right") - 1
        ends = np.where(self.time[ends] == self.time[rows], ends, rows)
        return said.gather(np.r_[0, order + 1][np.searchsorted(messages[order], ends, "right")])

    def _said(self, topic: str, name: str, levels: Sequence[str] | None) -> tuple[Ints, Floats]:
        channel, gone = self.channels.get(topic, {}).get(name, Channel()), self._gone(topic)
        codes = None if levels is None else {level: code for code, level in enumerate(levels)}
        numbers = [payloads.number(value, codes) for value in channel.values]
        messages = np.r_[np.asarray(channel.in_messages), gone]
        return messages, np.array(numbers + [np.inf] * len(gone), float)

    def _gone(self, topic: str) -> Ints:
        wills = payloads.availability_topics(topic)
        return np.array([at for will in wills for at in self.offline.get(will, ())], np.int64)


def _merged(files: Sequence[Path], skipped: Counter[str]) -> Iterator[Message]:
    """The logs of several days follow each other, and those of several recorders are woven."""
    if len(files) == 1:
        yield from read_messages(files[0], skipped)
        return
    files = sorted(files, key=lambda file: next(read_messages(file, Counter())).time)
    spans: dict[Path, Spans] = {file: {} for file in files}
    logs = (_noting(read_messages(file, skipped), spans[file]) for file in files)
    yield from heapq.merge(*logs, key=attrgetter("time"))
    for (a, ours), (b, theirs) in combinations(spans.items(), 2):
        for topic in sorted(ours.keys() & theirs.keys()):
            if max(ours[topic][0], theirs[topic][0]) < min(ours[topic][1], theirs[topic][1]):
                raise TableError(
                    f"{a} and {b} both have the topic {topic!r} over the same times; give "
                    "--recording file if each is a recording of its own"
                )


def _noting(messages: Iterator[Message], spans: Spans) -> Iterator[Message]:
    for message in messages:
        spans.setdefault(message.topic, [message.time] * 2)[1] = message.time
        yield message
