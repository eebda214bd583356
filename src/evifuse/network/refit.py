"""The signal that a model needs refitting."""

from collections.abc import Iterable

from evifuse.network.messages import Decision
from evifuse.network.protocol import SURE

_MEMORY = 1000  # Decisions.
# Parts of the way from the share at fitting to all. The gap between them stops any flapping.
_RAISED, _CLEARED = 0.25, 0.1


class RefitSignal:
    """Compares the running share of `unsure` decisions with the `usual` one, from fitting."""

    def __init__(self, usual: float) -> None:
        self.usual = self.unsure = usual
        self.needed = False
        self._raised, self._cleared = (usual + x * (1 - usual) for x in (_RAISED, _CLEARED))

    def follow(self, decisions: Iterable[Decision]) -> bool:
        """Take in some decisions, and return whether `needed` is now different."""
        before = needed = self.needed
        share = self.unsure
        for decision in decisions:
            if not decision.missing:  # Refitting would not bring a sensor back.
                share += (((decision.confidence or 0) < SURE) - share) / _MEMORY
                needed = share > (self._cleared if needed else self._raised)
        self.unsure, self.needed = share, needed
        return needed != before
