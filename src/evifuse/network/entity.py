"""What the centre remembers of one entity."""

from math import inf

from msgspec import Struct

from evifuse.network.decoder import Evidence


class Entity(Struct, gc=False):
    """The field names are part of the journal's format. Sets of sensors are bitmasks.

    Attributes
    ----------
    held : list
        Each sensor's newest evidence.
    clock : float
        The last `now` that the entity saw. It is `shared` unless it comes from measurement times.
    due : float
        The deadline of the open round, or infinity.
    reported : int
        The sensors heard in the open round; between rounds, in one that ended at its deadline.
    decided_up_to : float
        The newest measurement that a decision has covered.
    silent : bool
        Whether a decision has already followed the expiry of the evidence.
    label, rival, streak
        The index of the standing class, or -1; a class that is gaining on it; and for how long.
    status, since, doubts
        Each sensor's status, when that began, and how much it has lately been distrusted.
    """

    name: str | int
    held: list[Evidence | None]
    clock: float
    shared: bool = True
    due: float = inf
    reported: int = 0
    decided_up_to: float = -inf
    silent: bool = False
    label: int = -1
    rival: int = -1
    streak: int = 0
    alarm: float = inf
    status: bytes = b""
    since: list[float] = []
    doubts: list[int] | None = None

    def newest(self) -> float:
        """The time of the latest measurement held."""
        return max([evidence.time for evidence in self.held if evidence])

    def settle(self, winner: int, hysteresis: int) -> int:
        """The class to announce, given the one that won this decision, or -1 for none."""
        self.streak = self.streak + 1 if winner == self.rival else 1
        self.rival = winner
        if self.streak >= hysteresis or winner < 0 or self.label < 0:
            self.label = winner
        return self.label
