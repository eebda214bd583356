"""See a broker's silent drops, from the gaps in each sender's message numbers."""

from collections.abc import Hashable

_MOST_SENDERS = 10_000
_MOST_GAPS = 1_000


class Numbering:
    """`lost` counts the numbers skipped. A recent one that turns up late is taken off again."""

    def __init__(self) -> None:
        self.lost = 0
        self._last: dict[Hashable, tuple[int, float]] = {}
        self._gaps: dict[tuple[Hashable, int], None] = {}

    def see(self, sender: Hashable, seq: int, time: float) -> None:
        last, last_time = self._last.get(sender, (seq - 1, time))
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
        self._last[sender] = seq, max(time, last_time)
        if len(self._last) > _MOST_SENDERS:
            del self._last[next(iter(self._last))]
