"""The fusion centre of a timeline model. An entity is a recording, and a message is a row."""

from collections.abc import Collection, Iterable
from functools import partial
from itertools import compress
from math import inf, isfinite, nan
from typing import Any
from zlib import crc32

import numpy as np

from evifuse.io.recordings import payloads
from evifuse.io.recordings.housekeeping import is_routine
from evifuse.models.timeline.timeline_classifier import TimelineClassifier
from evifuse.network.backlog import Backlog
from evifuse.network.mapping import EVERY_ENTITY, Route, TopicMap
from evifuse.network.messages import Decision, Message, RefusalError, seconds
from evifuse.network.node_rounds import NodeRounds, Reports
from evifuse.network.protocol import StatusChange, unsure_share
from evifuse.network.receiver import Receiver
from evifuse.network.row_decoder import Cells, RowDecoder
from evifuse.network.settings import Settings
from evifuse.network.timeline_batch import Batch
from evifuse.network.timeline_entities import Entities
from evifuse.network.timeline_status import StatusBook
from evifuse.network.timeline_stepper import Stepper
from evifuse.runtime.arrays import Floats, Ints

_ENTITY_BYTES = 1 << 30
_LAST_TIME = 1e12  # Seconds. The kernels count steps in whole numbers.
_MOST_LEAVING = 256  # Forgotten entities whose rows wait for the batch that holds their messages.


class TimelineCentre(Receiver):
    """Gives the decisions that `predict` would for the same rows. It is a `Centre`.

    Messages are decoded as they come, and `decisions` runs the model on them as a batch. How often
    it is called changes no entity's results. The model knows each sensor's pace, so of the
    `settings` only the topics, `max_skew` and the limits apply.
    """

    def __init__(self, model: TimelineClassifier, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        super().__init__(settings, settings.max_skew)
        self.model, self.fingerprint = model, model.fingerprint_
        self.unsure_when_fitted = unsure_share(model)
        columns, habits = model.stages_.columns, model.stages_.windows.habits
        self._decoder = RowDecoder(columns, habits.rest)
        own = {sensor: sensor for sensor in columns.sensors if self._decoder.from_log}
        self.mapping = TopicMap(columns.sensors, own | dict(settings.topics))
        self._positions = {sensor: s for s, sensor in enumerate(columns.sensors)}
        self._lasting = set(np.flatnonzero(np.isinf(habits.patience) & ~habits.is_event).tolist())
        self._longest = habits.patience[np.isfinite(habits.patience)].max(initial=model.windows_[0])
        self._batch = Batch(columns)

        self._entities = entities = Entities(model.stream())
        self._statuses, self._backlog = StatusBook(entities), Backlog(entities)
        self._stepper = Stepper(entities, self._statuses, self.fingerprint)
        self._nodes = NodeRounds(model.stages_, self.fingerprint, settings.deadline, self._gather)
        self.max_entities = min(settings.max_entities, _ENTITY_BYTES // entities.entity_bytes + 1)
        self.forgotten = 0
        self.changed: set[str] | None = None

        self._next_tick = -inf
        self._deaf_since: float | None = None  # Infinite once the deafness has been announced.
        self._made: list[Decision] = []
        self._leaving: list[int] = []
        model.predict(columns.blank_row())  # The first message should not wait for the kernels.

    @property
    def entities(self) -> Collection[str]:
        """The names of the entities that the centre remembers."""
        return self._entities.rows

    def hear(
        self,
        topic: str,
        payload: Any,
        now: float,
        *,
        repeated: bool = False,
        since: float | None = None,
    ) -> RefusalError | None:
        """Take a device's message, parsed as a log of `record` has it."""
        try:
            if (route := self.mapping.route(topic)) is None:
                raise RefusalError("wrong topic", "no sensor is mapped to it")
            if payloads.is_offline(payload):
                self._withdraw(route, now, repeated, since)
            elif not route.sensors:
                return None
            elif cells := self._decoder.device(route.sensors, payload):
                self._place(route.entity, route.sensors, cells, now, repeated, since)
            elif not (
                payloads.is_online(payload)
                or is_routine(topic, payload, route.sensors[0] in self.accepted)
            ):
                trouble = "it has no field that the model uses"
                raise self._decoder.refusal("bad readings", trouble, route.sensors[0], bare=True)
        except RefusalError as refusal:
            return self._refuse(self._explained(refusal, None, None, now))
        return None

    def advance(self, now: float) -> None:
        """Let time pass, so that silence is noticed."""
        self._now = now
        if self._deaf_since is not None:
            self._deaf_since, self._next_tick = None, -inf
            self._statuses.listening = now
            self._backlog.end()

    def wait(self, now: float) -> None:
        """Hold the entities' clocks, since the messages of this time may be yet to come."""
        self._statuses.listening = now
        if self._deaf_since is None:
            self._deaf_since = now
        elif now > self._deaf_since + max(self._longest, self.settings.max_skew):
            self._step()
            self._deaf_since, reason = inf, "the centre is not hearing the sensors"
            rows = self._entities.rows.values()
            self._made += [self._stepper.without_class(row, now, reason) for row in rows]

    def finish(self) -> None:
        """At the end of the input, stop waiting for any node."""
        self._nodes.close(inf)

    def decisions(self) -> list[Decision]:
        """The decisions that have fallen due since the last call, in order."""
        if self._deaf_since is None:
            self._nodes.close(self._now)
        self._step()
        if self._deaf_since is None and self._now > -inf:
            self._tick(self._now)
        self._mark(())
        made, self._made = self._made, []
        return made

    def statuses(self) -> list[StatusChange]:
        """The changes of status since the last call, in order. The first gives all that stand."""
        return self._statuses.changes()

    def state(self, key: str) -> bytes:
        """An entity's whole state, for the journal."""
        return self._entities.state(key, self._nodes.state(self._entities.rows[key]))

    def addition(self, key: str) -> bytes | None:
        """What to append to the last `state`, or None if a new one should be taken."""
        return self._entities.addition(key)

    def resume(self, states: Iterable[bytes], now: float) -> None:
        """Take up a journal's states. The clocks then wait for `advance`, or for a new message."""
        entities, rows, entries = self._entities, [], []
        self.wait(now)
        for saved in map(entities.parse, states):
            entities.restore(row := entities.add(saved.name), saved)
            self._statuses.resume(row)
            self._nodes.restore(row, saved.nodes)
            rows.append(np.full(len(saved.entries), row))
            entries.append(saved.entries)
            if len(rows) * 256 >= self._batch.most:
                self._stepper.run(np.concatenate(rows), np.concatenate(entries))
                rows, entries = [], []
        if rows:  # The decisions were made before, and the journal has any that are undelivered.
            self._stepper.run(np.concatenate(rows), np.concatenate(entries))
        heard = entities.notes["heard"].max(1)
        for key in sorted(entities.rows, key=lambda key: heard[entities.rows[key]]):
            entities.rows.move_to_end(key)

    def adopt(self, messages: Collection[Message], now: float) -> None:
        """Start an entity from the latest readings that another model had of it."""
        kept: list[tuple[float, Message, Cells]] = []
        patience = self.model.stages_.windows.habits.patience
        self.wait(now)
        for message in messages:
            try:
                cells = self._cells(message)
            except RefusalError:
                continue  # The new model has no use for it.
            time = seconds(message.time or 0.0)
            if fresh := {j: x for j, x in cells.items() if now - time <= patience[j] < inf}:
                kept.append((time, message, fresh))
            if lasting := {j: x for j, x in cells.items() if j in self._lasting}:
                kept.append((-inf, message, lasting))
        start = min((time for time, _, _ in kept if time > -inf), default=now)
        for time, message, cells in sorted(kept, key=lambda own: own[0]):
            row = self._row(message.entity or 0, start, True)
            self._put(row, max(time, start), self._positions[str(message.sensor)], cells)

    def _explained(
        self,
        refusal: RefusalError,
        message: Message | None,
        origin: tuple[str, str] | None,
        now: float | None,
    ) -> RefusalError:
        if refusal.kind not in ("malformed", "unknown sensor"):
            return refusal
        sensors = self._positions
        shown = origin[1] if origin and origin[1] in sensors else next(iter(sensors))
        return self._decoder.refusal(refusal.kind, refusal.detail, shown)

    def _cells(self, message: Message) -> Cells:
        if message.entity is None or message.sensor is None:
            raise RefusalError("malformed", "it needs an entity and a sensor")
        if message.sensor not in self._positions:
            known = ", ".join(self._positions)
            raise RefusalError("unknown sensor", f"{message.sensor!r}; the model has {known}")
        if message.says is not None:
            self._nodes.check(self._positions[message.sensor], message)
            return {}
        return self._decoder.message(message.sensor, message)

    def _accept(
        self,
        message: Message,
        payload: bytes,
        now: float | None,
        repeated: bool,
        since: float | None,
    ) -> None:
        cells, digest = self._cells(message), crc32(payload)
        name, sensor = message.entity if message.entity is not None else "", str(message.sensor)
        stated = None if message.time is None else seconds(message.time)
        if not abs(stated or 0) + abs(now or 0) < _LAST_TIME:
            raise RefusalError("malformed", "its time is no date")
        if message.seq is not None:
            time = stated if stated is not None else now or 0.0
            self.numbering.see((sensor, message.node or ""), message.seq, time)
        if stated is None:
            if now is None:
                raise RefusalError("malformed", "it has no time, and when it arrived is not known")
            if message.says is None:
                self._place(name, (sensor,), cells, now, repeated, since)
                return
            if repeated or since is not None:
                raise RefusalError("expired", "it was queued or sent again, and has no time")
            self.advance(now)
            self.accepted[sensor] += 1
            self._nodes.add(self._row(name, now, True), self._positions[sensor], message, now)
            return
        s, time, row = self._positions[sensor], stated, self._entities.rows.get(str(name))
        if row is not None:
            last = self._batch.stated.get((row, s)) or tuple(self._entities.notes["stated"][row, s])
            last = last if message.says is None else self._nodes.last_stated(row, s)
            if (stated, digest) == last:
                raise RefusalError("duplicate", "the sensor has already reported for this time")
            if now is not None and stated < last[0]:
                raise RefusalError("superseded", "the sensor has sent newer evidence")
        if now is not None:
            time = self._arrival(row, s, stated, now, since)
            if since is None and not repeated:
                self.advance(now)
        row = self._row(name, time, now is not None)
        self.accepted[sensor] += 1
        if message.says is None:
            self._batch.stated[row, s] = stated, digest
            self._put(row, time, s, cells, stated, digest)
        else:
            self._nodes.add(row, s, message, time, stated, digest)

    def _arrival(
        self, row: int | None, s: int, stated: float, now: float, since: float | None
    ) -> float:
        """When a message with a time of its own counts as having come."""
        if stated > now + self.settings.max_skew:
            raise RefusalError("clock ahead", f"its time is {stated - now:.6g} s ahead")
        time = now
        if since is not None:
            time = self._in_turn(row, max(stated, since), now)
        if time - stated > max(self.settings.max_skew, self._statuses.patience[s]):
            raise RefusalError(
                "expired", f"it was measured {time - stated:.6g} s before it arrived"
            )
        return time

    def _place(
        self,
        name: str | int,
        sensors: tuple[str, ...],
        cells: Cells,
        now: float,
        repeated: bool,
        since: float | None,
    ) -> None:
        """Date some readings that have no time of their own, and gather them."""
        if since is not None:
            row = self._row(name, since, True)
            time = self._in_turn(row, self._backlog.date(row, cells, since), now)
        elif repeated:  # Its age is unknown, so only what holds until further notice is taken.
            cells = {j: x for j, x in cells.items() if j in self._lasting or x == inf}
            if not cells:
                raise RefusalError("expired", "it was retained or sent again, and has no time")
            row = self._row(name, now, True)
            reached = self._reached(row)
            time = reached if self._deaf_since is not None and isfinite(reached) else now
        else:
            self.advance(time := now)
            row = self._row(name, now, True)
        for sensor in sensors:
            self.accepted[sensor] += 1
        self._put(row, time, self._positions[sensors[0]], cells)

    def _withdraw(self, route: Route, now: float, repeated: bool, since: float | None) -> None:
        cells, entities = self._decoder.withdrawal(route.withdraws), self._entities
        everyone = route.entity == EVERY_ENTITY
        for name in list(entities.rows) if everyone else [route.entity]:
            self._place(name, route.withdraws, cells, now, repeated, since)

    def _in_turn(self, row: int | None, time: float, now: float) -> float:
        """The time of a message that waited. A queue keeps its order, so it follows the last."""
        self._statuses.listening = now
        if self._deaf_since != inf:
            self._deaf_since = now
        return max(min(time, now), -inf if row is None else self._reached(row))

    def _reached(self, row: int) -> float:
        return max(self._batch.latest.get(row, -inf), self._entities.stream.reached(row))

    def _row(self, name: str | int, now: float, shared: bool) -> int:
        entities, key = self._entities, str(name)
        if (row := entities.rows.get(key)) is not None:
            entities.rows.move_to_end(key)
        else:
            while len(entities.rows) >= self.max_entities:
                self._forget()
            self._stepper.begin(row := entities.add(name), now, shared)
        return row

    def _forget(self) -> None:
        key, row = self._entities.rows.popitem(last=False)
        self._nodes.forget(row)
        self._leaving.append(row)
        self.forgotten += 1
        if self.changed is not None:
            self.changed.add(key)
        if len(self._leaving) >= _MOST_LEAVING:
            self._step()

    def _put(
        self, row: int, time: float, s: int, cells: Cells, stated: float = nan, digest: int = 0
    ) -> None:
        self._nodes.drop(row, s)
        self._gather(row, time, s, cells, stated, digest)

    def _gather(
        self, row: int, time: float, s: int, cells: Cells, stated: float = nan, digest: int = 0
    ) -> None:
        batch = self._batch
        batch.put(row, time, s, stated, digest, cells, self._nodes.standing.get(row))
        if batch.size >= batch.most:
            self._step()

    def _step(self) -> None:
        """Run the model on the gathered rows, and then clear those of forgotten entities."""
        entities, stepper = self._entities, self._stepper
        if self._batch.size:
            self._run(*self._batch.take())
        for row in self._leaving:
            if entities.notes["shared"][row]:  # Its silence would now go unnoticed.
                now = max(self._now, entities.stream.reached(row))
                self._made.append(stepper.without_class(row, now, "too many entities"))
            entities.release(row)
        self._leaving.clear()

    def _tick(self, now: float) -> None:
        """Decide the steps that ended without a message."""
        step, entities = self.model.step_, self._entities
        if self._next_tick - step <= now < self._next_tick:
            return
        self._next_tick = (now // step + 1) * step
        rows = entities.stream.overdue(now)
        if len(rows := rows[entities.notes["shared"][rows] > 0]):
            standing = list(map(self._nodes.standing.get, rows.tolist()))
            self._run(rows, self._stepper.ticks(rows, now), standing)
        self._statuses.review(now)

    def _run(self, rows: Ints, entries: Floats, standing: list[Reports | None]) -> None:
        nodes = partial(self._nodes.at_decisions, standing) if any(standing) else None
        self._made += self._stepper.run(rows, entries, nodes)
        if self.changed is not None:
            for row in set(compress(rows.tolist(), standing)):  # An entry cannot hold a report.
                self._entities.save_whole(row)
            self._entities.log(rows, entries)
        self._mark(set(rows.tolist()))

    def _mark(self, rows: Iterable[int]) -> None:
        """Tell the journal of these rows, and of those with a new announcement or report."""
        entities, touched = self._entities, self._statuses.touched | self._nodes.touched
        if self.changed is not None:
            self.changed.update(str(entities.names[row]) for row in (*rows, *touched))
            for row in touched:
                entities.save_whole(row)
        self._statuses.touched.clear()
        self._nodes.touched.clear()
