"""The fusion centre: it holds each entity's newest evidence, and knows when to decide."""

from collections import OrderedDict
from collections.abc import Collection, Iterable
from contextlib import suppress
from heapq import heapify, heappop, heappush
from itertools import product
from math import inf
from typing import Any

import msgspec

from evifuse.io.recordings import payloads
from evifuse.io.recordings.housekeeping import is_routine
from evifuse.models.base import SensorClassifier
from evifuse.models.part import SensorPart
from evifuse.network.decoder import UNAVAILABLE, MessageDecoder
from evifuse.network.entity import Entity
from evifuse.network.mapping import EVERY_ENTITY, Route, TopicMap
from evifuse.network.messages import Decision, Message, RefusalError, seconds
from evifuse.network.protocol import StatusChange, unsure_share
from evifuse.network.receiver import Receiver
from evifuse.network.rounds import Round, RoundFuser
from evifuse.network.settings import Settings
from evifuse.runtime.threads import single_threaded_blas

_ROUNDS_PER_CALL = 4096
_ENTITY_BYTES = 1 << 30
_ILL_FORMED = ("malformed", "bad readings", "bad mass", "unknown class", "needs readings")


class FusionCentre(Receiver):
    """Fuses a stream of messages. It never reads a clock: each call is given `now`.

    An entity's first new evidence opens a round. The round closes when every expected sensor has
    reported, or at its deadline, and the decision uses all evidence that has not expired.
    `decisions` fuses the closed rounds in a batch; how often it is called changes no result.

    Attributes
    ----------
    entities : mapping of str to Entity
    accepted, refused : Counter
        Messages by sensor, and by the kind of their refusal.
    numbering : Numbering
        Its `lost` counts the messages that senders numbered and that never came.
    changed : set of str, or None
        If a set, it collects the entities whose state changes, for a journal.
    """

    def __init__(self, model: SensorClassifier, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        super().__init__(settings, settings.leap)
        parts = SensorPart.all_of(model)
        self.model, self.fingerprint = model, parts[0].model
        summary = model.sensor_summary()
        self._decoders = [
            MessageDecoder(
                part,
                summary[part.sensor].get("accuracy"),
                categorical=model.is_categorical(s),
                needs_readings=model.needs_readings,
            )
            for s, part in enumerate(parts)
        ]
        self._positions = {part.sensor: s for s, part in enumerate(parts)}
        self._known = ", ".join(self._positions)
        self._on_change = self._mask(settings.on_change)
        self._mask(settings.max_ages)
        self._ages = [settings.age_of(sensor) for sensor in self._positions]
        self._one_age = not (settings.on_change or settings.max_ages)
        self.mapping = TopicMap(self._positions, settings.topics)
        self.unsure_when_fitted = unsure_share(model)
        self._expected = self._mask(settings.expected or self._positions)
        self._fuser = RoundFuser(model, self._decoders, settings)
        entity_bytes = 32 * model.n_features_in_ + len(parts) * (200 + 32 * len(model.frame_))
        self.max_entities = min(settings.max_entities, _ENTITY_BYTES // entity_bytes + 1)

        self.entities: OrderedDict[str, Entity] = OrderedDict()
        self.forgotten = 0
        self.changed: set[str] | None = None
        self._alarms: list[tuple[float, str]] = []
        self._closed: list[Round] = []

    def hear(
        self,
        topic: str,
        payload: Any,
        now: float,
        *,
        repeated: bool = False,
        since: float | None = None,
    ) -> RefusalError | None:
        """As `receive`, for a device's own payload, parsed, on a topic of `mapping`."""
        self.advance(now)
        try:
            if (route := self.mapping.route(topic)) is None:
                raise RefusalError("wrong topic", "no sensor is mapped to it")
        except RefusalError as refusal:
            return self._refuse(refusal)
        if payloads.is_offline(payload):
            self._withdraw(route)
            return None
        if not route.sensors or payloads.is_online(payload):
            return None
        fields, heard, refused = payloads.fields(payload), False, None
        for sensor in route.sensors:
            decoder = self._decoders[s := self._positions[sensor]]
            values = decoder.picked(fields)
            if not any(given := [value is not None for value in values]):
                continue
            heard, held = True, self.entities.get(route.entity)
            # A retained state has no known age, but that of a sensor that never ages still stands.
            stands = self._ages[s] == inf and not (held and held.held[s])
            try:
                message = Message(route.entity, sensor, values=values)
                self._take(message, self._now, repeated and not stands, since, given)
            except RefusalError as refusal:
                ill_formed = refusal.kind == "bad readings"
                refused = refusal.showing(decoder.example()) if ill_formed else refusal
        if not (heard or is_routine(topic, payload, route.sensors[0] in self.accepted)):
            refused = RefusalError("bad readings", "it has none of the sensor's fields")
            refused.showing(self._decoders[self._positions[route.sensors[0]]].example())
        return refused and self._refuse(refused)

    def advance(self, now: float) -> None:
        """Let time pass, closing rounds at their deadlines and noticing silence."""
        self._now = now = max(now, self._now)
        alarms = self._alarms
        while alarms and alarms[0][0] <= now:
            alarm, key = heappop(alarms)
            if (entity := self.entities.get(key)) is not None and entity.alarm == alarm:
                entity.alarm = inf
                self._catch_up(key, entity, alarm)
                if key in self.entities:
                    self._set_alarm(key, entity, min(entity.due, self._silence(entity)))

    def wait(self, now: float) -> None:
        """As `advance`: evidence ages whether or not newer is on its way."""
        self.advance(now)

    def finish(self) -> None:
        """At the end of the input, close every open round as its deadline would."""
        waiting = [entity for entity in self.entities.values() if entity.due < inf]
        self.advance(max((entity.due for entity in waiting if entity.shared), default=-inf))
        for entity in sorted(waiting, key=lambda entity: entity.due):
            if entity.due < inf:
                self._close(entity, entity.due)

    def decisions(self) -> list[Decision]:
        """The decisions that have fallen due since the last call, in order."""
        closed, self._closed = self._closed, []
        if not closed:
            return []
        with single_threaded_blas():  # On batches this small, its threads cost more than they do.
            return [
                decision
                for start in range(0, len(closed), _ROUNDS_PER_CALL)
                for decision in self._fuser.decide(closed[start : start + _ROUNDS_PER_CALL])
            ]

    def statuses(self) -> list[StatusChange]:
        """The sensors' changes of status since the last call. Call it after `decisions`.

        The first call gives all that stand. A sensor has none until it is heard, or is overdue.
        """
        return self._fuser.status.changes(self.entities)

    def state(self, key: str) -> bytes:
        """All that is known of one entity, for a journal."""
        return msgspec.msgpack.encode(self.entities[key])

    def addition(self, key: str) -> None:
        """An entity is small, so the journal always takes its whole `state`."""

    def adopt(self, messages: Collection[Message], now: float) -> None:
        """Start an entity from the latest readings that another model had of it."""
        self.advance(now)
        for message in messages:
            with suppress(RefusalError):  # It has expired, or the new model has no use for it.
                self._take(message, now)

    def resume(self, states: Iterable[bytes], now: float) -> None:
        """Take up a journal's state.

        An open round waits afresh, for the messages queued meanwhile. If its evidence would expire
        in that wait, it keeps its deadline, so that what was acknowledged still gets its decision.
        """
        afresh = now + self.settings.deadline
        entities = [msgspec.msgpack.decode(state, type=Entity) for state in states]
        for entity in sorted(entities, key=lambda entity: entity.clock):
            if entity.due < afresh < self._expiry(entity):
                entity.due = afresh
            key, entity.alarm = str(entity.name), inf
            self.entities[key] = entity
            self._set_alarm(key, entity, min(entity.due, self._silence(entity)))

    def _accept(
        self,
        message: Message,
        payload: bytes,
        now: float | None,
        repeated: bool,
        since: float | None,
    ) -> None:
        if now is not None:
            self.advance(now)
            now = self._now
        self._take(message, now, repeated, since)

    def _explained(
        self,
        refusal: RefusalError,
        message: Message | None,
        origin: tuple[str, str] | None,
        now: float | None,
    ) -> RefusalError:
        if refusal.kind not in _ILL_FORMED:
            return refusal
        sensor = origin[1] if origin else message and message.sensor
        decoder = self._decoders[self._positions.get(sensor or "", 0)]
        time = round(max(self._now, -inf if now is None else now, 0), 1)
        place = {} if origin else {"entity": "room", "sensor": decoder.part.sensor, "time": time}
        return refusal.showing(place | {"values": decoder.example()})

    def _withdraw(self, route: Route) -> None:
        """A device that is offline takes back its evidence."""
        keys = list(self.entities) if route.entity == EVERY_ENTITY else [route.entity]
        for entity, sensor in product(filter(None, map(self.entities.get, keys)), route.withdraws):
            old = entity.held[self._positions[sensor]]
            if old is None or old.form != UNAVAILABLE:
                time = self._now if old is None else max(self._now, old.time)
                self._take(Message(entity.name, sensor, time, values=payloads.UNAVAILABLE), time)

    def _take(
        self,
        message: Message,
        now: float | None,
        repeated: bool = False,
        since: float | None = None,
        given: list[bool] | None = None,
    ) -> None:
        name, sensor, settings = message.entity, message.sensor, self.settings
        if name is None or sensor is None:
            raise RefusalError("malformed", "it needs an entity and a sensor")
        if (s := self._positions.get(sensor)) is None:
            raise RefusalError("unknown sensor", f"{sensor!r} is not among {self._known}")
        key, shared, queued = str(name), now is not None, False
        entity = self.entities.get(key)
        old = None if entity is None else entity.held[s]
        if message.time is not None:
            time = seconds(message.time)
        elif since is not None:  # A queue keeps its order, so this follows what is held.
            time, queued = since if old is None else max(since, old.time), not repeated
        elif now is not None and not repeated:
            time = now
        else:
            raise RefusalError("malformed", "it has no time, and when it arrived is not known")
        if message.seq is not None:
            self.numbering.see((sensor, message.node or ""), message.seq, time)
        evidence = self._decoders[s].evidence(message, time)
        if given is not None:
            evidence = evidence.after(old, given)

        if now is None:
            now = time if entity is None else max(time, entity.clock)
        if time > now + settings.max_skew:
            raise RefusalError("clock ahead", f"sensor {sensor!r} is {time - now:.6g} s ahead")
        if time + self._ages[s] <= now:
            if message.time is None:
                raise RefusalError(
                    "expired", f"it has no time, and may have been queued for {now - time:.3g} s"
                )
            raise self._expired(now - time, None if shared else entity)
        if old is not None and time <= old.time:
            evidence.succeed(old, queued)
        if entity is not None and not shared and now > entity.clock:
            self._catch_up(key, entity, now)
            entity = self.entities.get(key)
        if entity is None:
            entity = self._add(key, Entity(name, [None] * len(self._decoders), now))
        self.entities.move_to_end(key)
        self.accepted[sensor] += 1
        if self.changed is not None:
            self.changed.add(key)

        entity.held[s], entity.clock, entity.shared, entity.silent = evidence, now, shared, False
        if entity.due == inf:
            self._open(key, entity, time, now)
        entity.reported |= 1 << s
        if not self._expected & ~entity.reported:
            self._close(entity, now)
            entity.reported = 0

    def _expired(self, age: float, own_clock: Entity | None) -> RefusalError:
        if own_clock is None:
            return RefusalError("expired", f"it was measured {age:.6g} s before it arrived")
        times = [evidence.time if evidence else -inf for evidence in own_clock.held]
        leader = self._decoders[times.index(max(times))].part.sensor
        return RefusalError(
            "expired",
            f"it is {age:.6g} s older than sensor {leader!r} on this entity; "
            "if that sensor's clock is ahead, give each message its `received` time",
        )

    def _add(self, key: str, entity: Entity) -> Entity:
        while len(self.entities) >= self.max_entities:
            oldest_key, oldest = next(iter(self.entities.items()))
            if oldest.due < inf:
                self._close(oldest, oldest.clock)
            if oldest.shared:  # Its silence would now go unnoticed.
                self._closed.append(
                    Round(oldest, tuple(oldest.held), oldest.clock, "too many entities")
                )
            self._drop(oldest_key)
            self.forgotten += 1
        self.entities[key] = entity
        return entity

    def _open(self, key: str, entity: Entity, time: float, now: float) -> None:
        if time > entity.decided_up_to:  # A straggler instead completes the last round.
            entity.reported = 0
        if self._on_change:
            held = sum(1 << s for s, evidence in enumerate(entity.held) if evidence)
            entity.reported |= self._on_change & held
        entity.due = now + self.settings.deadline
        self._set_alarm(key, entity, entity.due)

    def _close(self, entity: Entity, now: float) -> None:
        held = entity.held
        if self.mapping.topics:
            held = [e and e.newer_than(now - age) for e, age in zip(held, self._ages, strict=True)]
        self._closed.append(Round(entity, tuple(held), now))
        entity.due = inf
        entity.decided_up_to = entity.newest()
        entity.silent = self._silence(entity) <= now

    def _catch_up(self, key: str, entity: Entity, now: float) -> None:
        """Do what fell due for one entity up to `now`."""
        closed = len(self._closed)
        if entity.due <= now:
            self._close(entity, entity.due)
        if (silence := self._silence(entity)) <= now:
            self._close(entity, silence)
        if len(self._closed) > closed and self.changed is not None:
            self.changed.add(key)
        lasting = (e for s, e in enumerate(entity.held) if self._on_change >> s & 1)
        if entity.silent and not any(lasting):
            self._drop(key)

    def _silence(self, entity: Entity) -> float:
        """When the last evidence that ages will expire; never, in a round or after silence."""
        if entity.silent or entity.due < inf:
            return inf
        if self._one_age:
            return entity.decided_up_to + self.settings.max_age
        return self._expiry(entity)

    def _expiry(self, entity: Entity) -> float:
        pairs = zip(entity.held, self._ages, strict=True)
        return max((e.time + age for e, age in pairs if e and age < inf), default=inf)

    def _set_alarm(self, key: str, entity: Entity, when: float) -> None:
        """Wake the entity by `when`. An alarm that proves early is simply set again."""
        if entity.shared and when < entity.alarm:
            entity.alarm = when
            heappush(self._alarms, (when, key))
            if len(self._alarms) > 2 * len(self.entities) + 1000:  # Clear out superseded alarms.
                self._alarms[:] = [(e.alarm, k) for k, e in self.entities.items() if e.alarm < inf]
                heapify(self._alarms)

    def _drop(self, key: str) -> None:
        del self.entities[key]
        if self.changed is not None:
            self.changed.add(key)

    def _mask(self, sensors: Iterable[str]) -> int:
        if unknown := set(sensors) - self._positions.keys():
            raise ValueError(f"the model has no sensor {min(unknown)!r}; it has {self._known}")
        return sum(1 << self._positions[sensor] for sensor in set(sensors))
