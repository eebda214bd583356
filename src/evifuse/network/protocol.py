"""What a server, a journal and a replay ask of a fusion centre, whatever its kind of model."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from evifuse.network.mapping import TopicMap
from evifuse.network.messages import Decision, Message, RefusalError
from evifuse.network.numbering import Numbering
from evifuse.network.settings import Settings

SURE = 0.8  # The model is unsure of a decision that has no label, or less confidence than this.
LeapCheck = Callable[[Message, float, float], None]


class StatusChange(NamedTuple):
    """`status` is "ok", "silent", "frozen", "noisy", "off scale" or "drifting"."""

    entity: str | int
    sensor: str
    status: str
    since: float


class Centre(Protocol):
    """It never reads a clock: each call is given `now`.

    Attributes
    ----------
    mapping : TopicMap
        The devices' own topics, whose messages go to `hear`.
    accepted, refused : Counter
        Messages by sensor, and by the kind of their refusal.
    changed : set of str, or None
        If a set, it collects the entities whose state changes, for a journal.
    unsure_when_fitted : float or None
        The share of held-out rows that the model was unsure of, if it keeps a record of them.
    """

    model: Any
    fingerprint: str
    settings: Settings
    mapping: TopicMap
    max_entities: int
    accepted: Counter[str]
    refused: Counter[str]
    forgotten: int
    numbering: Numbering
    changed: set[str] | None
    unsure_when_fitted: float | None

    @property
    def entities(self) -> Collection[str]: ...

    def receive(
        self,
        payload: bytes,
        now: float | None = None,
        *,
        origin: tuple[str, str] | None = None,
        repeated: bool = False,
        since: float | None = None,
        check_leap: LeapCheck | None = None,
    ) -> RefusalError | None:
        """Take one of evifuse's own messages. Returns why it changed nothing, or None."""

    def hear(
        self,
        topic: str,
        payload: Any,
        now: float,
        *,
        repeated: bool = False,
        since: float | None = None,
    ) -> RefusalError | None:
        """Take a device's message on a topic of `mapping`, parsed as a log of `record` has it."""

    def advance(self, now: float) -> None:
        """Let time pass."""

    def wait(self, now: float) -> None:
        """The same, while messages may be held up, by an outage or in a backlog."""

    def finish(self) -> None:
        """At the end of the input, decide what is still open."""

    def decisions(self) -> list[Decision]:
        """The decisions that have fallen due since the last call, in order."""

    def statuses(self) -> list[StatusChange]:
        """The changes of status since the last call, in order. Call it after `decisions`.

        The first call gives every status that stands, and a new entity gives those it has.
        """

    def state(self, key: str) -> bytes:
        """All that is known of one of the `entities`."""

    def addition(self, key: str) -> bytes | None:
        """What to append to the last `state` to bring it up to date, or None to take a new one."""

    def adopt(self, messages: Collection[Message], now: float) -> None:
        """Start an entity from the latest readings that another model had of it."""

    def resume(self, states: Iterable[bytes], now: float) -> None:
        """Take up what `state` gave under the same model."""


def unsure_share(model: Any) -> float | None:
    """The share of healthy held-out rows, as a mean over the classes, that were not surely right.

    That is what a model's record holds, and it bounds the share that the model was unsure of.
    """
    if (thresholds := getattr(model, "thresholds_", None)) is None:
        return None
    return float(np.mean([np.mean(own < SURE) for own in thresholds.records[0].of_truth]))
