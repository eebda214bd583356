"""What a centre publishes beside its decisions: its presence, its sensors' status, its fitness."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime

import msgspec
from msgspec.json import encode

from evifuse.network.connection import Connection
from evifuse.network.home_assistant import Discovery
from evifuse.network.messages import Decision
from evifuse.network.protocol import Centre, StatusChange
from evifuse.network.refit import RefitSignal
from evifuse.network.retained import Retained
from evifuse.network.topics import Topics

# Entities may be passing objects, which must not fill the broker with retained messages.
_MOST_HEALTHY = _MOST_FORGOTTEN = 1000
_FORGOTTEN_SECONDS = 7 * 24 * 3600
_SWEEP_SECONDS = 0.5


class _Status(msgspec.Struct):
    status: str
    since: float


class _Fitness(msgspec.Struct):
    refit: bool
    since: float
    unsure: float
    unsure_when_fitted: float
    model: str


class Announcer:
    """Make it before the connection is first polled, because it sets the last will.

    Attributes
    ----------
    faults : dict
        The statuses that are not "ok", by entity and sensor, with the latest last.
    refit : RefitSignal or None
        None if the model keeps no record of its confidence.
    """

    def __init__(
        self,
        centre: Centre,
        connection: Connection,
        topics: Topics,
        notify: Callable[[str], None],
        *,
        home_assistant: bool = False,
    ) -> None:
        self.centre, self._connection, self._topics = centre, connection, topics
        self._notify, self._retained, self._logins = notify, Retained(connection), 0
        self._sensors = list(centre.model.sensors_)
        usual = centre.unsure_when_fitted
        self.refit = None if usual is None else RefitSignal(usual)
        self.faults: dict[tuple[str, str], StatusChange] = {}
        self._shown: set[str] = set()
        self._forgotten: OrderedDict[str, float] = OrderedDict()
        self._sweep_at = 0.0
        self._discovery = None
        connection.presence, connection.watched = topics.presence, topics.retained
        if home_assistant:
            self._discovery = Discovery(topics, self._sensors, refit=usual is not None)
            connection.watched += tuple(self._discovery.roots)
            for topic, config in self._discovery.of_centre().items():
                self._retained.set(topic, config)

    def hand_to(self, centre: Centre, now: float) -> None:
        """Follow the centre of a new model, which may have other sensors."""
        if (sensors := list(centre.model.sensors_)) != self._sensors:
            for entity in list(self._shown):
                self._hide(entity)
            self._forgotten.clear()
        usual = centre.unsure_when_fitted
        self.centre, self._sensors = centre, sensors
        self.refit = None if usual is None else RefitSignal(usual)
        if self.refit:
            self._set_fitness(self.refit, now)
        else:
            self._retained.clear(self._topics.refit)
        if self._discovery:
            for topic in self._discovery.of_centre():
                self._retained.clear(topic)
            self._discovery = Discovery(self._topics, sensors, refit=usual is not None)
            for topic, config in self._discovery.of_centre().items():
                self._retained.set(topic, config)

    def following(self, batches: Iterable[list[Decision]]) -> Iterator[list[Decision]]:
        """Pass on a server's batches, taking a step with each."""
        for decisions in batches:
            self.step(decisions, time.time())
            yield decisions

    def step(self, decisions: Sequence[Decision], now: float) -> None:
        connection = self._connection
        for change in self.centre.statuses():
            self._take(change)
        if self._discovery:
            for decision in decisions:
                self._set_class(str(decision.entity), decision.label, decision.reason)
        if self.refit and self.refit.follow(decisions):
            self._set_fitness(self.refit, now)
            self._notify(self.advice or "The model is as sure as it was when fitted.")
        if now >= self._sweep_at:
            self._sweep(now)
        if connection.ready:
            if self._logins != connection.logins:
                if self.refit and not self._logins and not self.refit.needed:
                    self._set_fitness(self.refit, now)
                self._logins = connection.logins
                self._retained.renew()
            for topic, payload in connection.found():
                with suppress(ValueError):  # What we cannot read is not ours.
                    self._reconcile(topic, payload, now)
            self._retained.send()

    @property
    def advice(self) -> str | None:
        """Why the model needs refitting, if it does."""
        if not (self.refit and self.refit.needed):
            return None
        return (
            f"The model needs refitting: it is unsure of {self.refit.unsure:.0%} of recent "
            f"decisions, against {self.refit.usual:.0%} when it was fitted."
        )

    def _take(self, change: StatusChange) -> None:
        entity = str(change.entity)
        held = entity in self.centre.entities
        if entity not in self._shown:
            if not held and len(self._forgotten) >= _MOST_FORGOTTEN:
                return
            if change.status == "ok" and not self._discovery and len(self._shown) >= _MOST_HEALTHY:
                return
            self._show(entity)
        self._set_status(change)
        if held:
            self._forgotten.pop(entity, None)
        elif entity not in self._forgotten:
            self._forget(entity, change.since)

    def _show(self, entity: str) -> None:
        self._shown.add(entity)
        if self._discovery:
            self._set_class(entity, None, "no decision yet")
            for topic, config in self._discovery.of_entity(entity).items():
                self._retained.set(topic, config)

    def _set_status(self, change: StatusChange) -> None:
        key = str(change.entity), change.sensor
        self.faults.pop(key, None)
        if change.status != "ok":
            self.faults[key] = change
        fields = change._asdict() | {"text": describe(change)}
        self._retained.set(self._topics.status(*key), encode(fields))

    def _set_class(self, entity: str, label: object, reason: str | None) -> None:
        if entity in self._shown:
            payload = encode({"label": label, "reason": reason})
            self._retained.set(self._topics.standing(entity), payload)

    def _set_fitness(self, refit: RefitSignal, since: float) -> None:
        shares = round(refit.unsure, 3), round(refit.usual, 3)
        fitness = _Fitness(refit.needed, since, *shares, self.centre.fingerprint)
        self._retained.set(self._topics.refit, encode(fitness))

    def _sweep(self, now: float) -> None:
        """Show the entities that the centre has forgotten as silent, for a while."""
        forgotten, held = self._forgotten, self.centre.entities
        self._sweep_at = now + _SWEEP_SECONDS * (1 + len(self._shown) / _MOST_HEALTHY)
        for entity in [e for e in self._shown if e not in held and e not in forgotten]:
            self._forget(entity, now)
        while forgotten and (
            len(forgotten) > _MOST_FORGOTTEN
            or now - next(iter(forgotten.values())) > _FORGOTTEN_SECONDS
        ):
            self._hide(forgotten.popitem(last=False)[0])

    def _forget(self, entity: str, now: float) -> None:
        self._forgotten[entity] = now
        for sensor in self._sensors:
            fault = self.faults.get((entity, sensor))
            if fault is None or fault.status != "silent":
                self._set_status(StatusChange(entity, sensor, "silent", now))

    def _hide(self, entity: str) -> None:
        self._shown.remove(entity)
        topics = [self._topics.status(entity, sensor) for sensor in self._sensors]
        if self._discovery:
            topics += [*self._discovery.of_entity(entity), self._topics.standing(entity)]
        for topic in topics:
            self._retained.clear(topic)
        for sensor in self._sensors:
            self.faults.pop((entity, sensor), None)

    def _reconcile(self, topic: str, payload: bytes, now: float) -> None:
        """Deal with a retained message that was on the broker at the login."""
        topics, centre = self._topics, self.centre
        state = topic if topic.startswith(topics.retained) else Discovery.state_topic(payload)
        if topic == topics.refit and self.refit and self._logins == 1:
            old = msgspec.json.decode(payload, type=_Fitness)
            if old.refit and old.model == centre.fingerprint:
                self.refit.needed, self.refit.unsure = True, old.unsure
                self._set_fitness(self.refit, old.since)
        if state != topics.refit:
            entity, sensor = topics.subject(state)
            if not self._hears(entity):
                return
            if topic == state and sensor in self._sensors and entity not in centre.entities:
                status = msgspec.json.decode(payload, type=_Status)
                since = min(status.since, now) if status.status == "silent" else now
                if self._logins == 1 and now - since < _FORGOTTEN_SECONDS:
                    self._take(StatusChange(entity, str(sensor), "silent", since))
        self._retained.found(topic, payload)

    def _hears(self, entity: str) -> bool:
        return not self._topics.entities or entity in self._topics.entities


def describe(change: StatusChange) -> str:
    """Such as ``co2 frozen since 14:02``, in local time, and with the date unless it is today's."""
    since = datetime.fromtimestamp(change.since)
    shown = f"{since:%H:%M}" if since.date() == date.today() else f"{since:%Y-%m-%d %H:%M}"
    return f"{change.sensor} {change.status} since {shown}"
