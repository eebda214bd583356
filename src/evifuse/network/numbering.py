"""See a broker's silent drops, from the gaps in each sender's message numbers."""

_MOST_SENDERS = 10_000
_MOST_GAPS = 1_000
# A sensor, and which of its nodes, or "".
Sender = tuple[str, str]


class Numbering:
    """`lost` counts the numbers skipped. A recent one that turns up late is taken off again.

    `last` holds each sender's latest number and time. `changed`, if a set, collects for a journal
    the senders whose entry changes.
    """

    def __init__(self) -> None:
        self.lost = 0
        self.last: dict[Sender, tuple[int, float]] = {}
        self.changed: set[Sender] | None = None
        self._gaps: dict[tuple[Sender, int], None] = {}

    def see(self, sender: Sender, seq: int, time: float) -> None:
        last, last_time = self.last.get(sender, (seq - 1, time))
        if seq > last + 1:
            self.lost += seq - last - 1
            self._gaps.update({(sender, n): None for n in range(max(last + 1, seq - 100), seq)})
            while len(self._gaps) > _MOST_GAPS:
                del self._gaps[next(iter(self._gaps))]
        elif seq <= last and time <= last_time:  # With a later time, the sender has restarted.
            if (sender, seq) in self._gaps:
                del self._gaps[sender, seq]
                self.lost -= 1
            return
        self.last[sender] = seq, max(time, last_time)
        if self.changed is not None:
            self.changed.add(sender)
        if len(self.last) > _MOST_SENDERS:
            del self.last[oldest := next(iter(self.last))]
            if self.changed is not None:
                self.changed.add(oldest)
