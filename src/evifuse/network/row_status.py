"""Each sensor's status under a row-by-row model, which has no memory of its own."""

from collections.abc import Iterable, Mapping, Sequence

from evifuse.network.entity import Entity
from evifuse.network.protocol import StatusChange

# These numbers are part of the journal's format.
OK, SILENT, DISTRUSTED, UNHEARD = range(4)
_NAMES = ("ok", "silent", "distrusted")
# Five doubts in a row raise the status, and twenty decisions without one clear it. A stuck sensor
# is right whenever its class comes round, which must not clear it.
_DOUBT, _RAISED = 4, 20


class RowStatus:
    """`ages` are how long each sensor's evidence lasts."""

    def __init__(self, sensors: Iterable[str], ages: Sequence[float]) -> None:
        self._sensors, self._ages = list(sensors), ages
        self._changes: list[StatusChange] | None = None  # Not kept until somebody asks.

    def changes(self, entities: Mapping[str, Entity]) -> list[StatusChange]:
        """Those since the last call. The first call gives every status that stands."""
        changes, self._changes = self._changes, []
        if changes is not None:
            return changes
        return [
            StatusChange(entity.name, self._sensors[s], _NAMES[status], entity.since[s])
            for entity in entities.values()
            for s, status in enumerate(entity.status)
            if status != UNHEARD
        ]

    def follow(self, entity: Entity, seen: bytes, times: Sequence[float], now: float) -> None:
        """Take in how each sensor was `seen` in one decision, and when it last reported."""
        if not entity.status and not any(seen) and self._changes is None:  # All are OK at once.
            entity.status, entity.since = seen, [now] * len(seen)
            return
        if not entity.status:
            entity.status, entity.since = bytes([UNHEARD] * len(seen)), [now] * len(seen)
        statuses, doubts = bytearray(entity.status), entity.doubts or [0] * len(seen)
        for s, (old, new) in enumerate(zip(entity.status, seen, strict=True)):
            since = times[s] if new == SILENT else now
            if new == UNHEARD:
                since = entity.since[s]
                new = SILENT if since + self._ages[s] <= now else old
            elif new != SILENT:
                doubts[s] += _DOUBT if new == DISTRUSTED else -1
                doubts[s] = min(max(doubts[s], 0), _RAISED)
                new = DISTRUSTED if doubts[s] >= (1 if old == DISTRUSTED else _RAISED) else OK
            if new != old:
                statuses[s], entity.since[s] = new, since
                if self._changes is not None:
                    change = StatusChange(entity.name, self._sensors[s], _NAMES[new], since)
                    self._changes.append(change)
        entity.status, entity.doubts = bytes(statuses), doubts if any(doubts) else None
