"""Find another client in our session, on a broker that evicts without saying why.

Short connections alone prove nothing, because a bad link has them too. So after each, the client
flips one bit of the session: whether it subscribes to a topic that nobody uses. UNSUBACK reads that
bit. Alone, a client finds the bit as it left it; a rival that does the same has flipped it back.
"""

from collections.abc import Sequence
from typing import Any

_FLAG = "evifuse/session-flag"
_EXISTED, _DID_NOT_EXIST = 0x00, 0x11
_PROOF = 2  # Once could be a broker that restarted from an older save.


class Rivalry:
    def __init__(self) -> None:
        self._left: bool | None = None
        self._surprises = 0
        self._reading = self._writing = 0  # Packet ids.

    def connected(self, client: Any, suspicious: bool) -> None:
        """Start on a new connection. It is `suspicious` if it resumes one that ended early."""
        # Some brokers hang up on a forbidden topic, so an unanswered try is not repeated at once.
        unanswered = self._reading or self._writing
        self._reading = self._writing = 0
        if suspicious and not unanswered:
            # The second answer shows whether this broker tells the two cases apart.
            self._reading = client.unsubscribe([_FLAG, _FLAG])[1]
        else:
            self._left, self._surprises = None, 0

    def unsubscribed(self, client: Any, mid: int, reasons: Sequence[Any]) -> bool:
        """Take an UNSUBACK, and return whether it proves a rival."""
        if mid != self._reading:
            return False
        left, self._left, self._reading = self._left, None, 0
        first, *second = (reason.value for reason in reasons)
        if second != [_DID_NOT_EXIST]:
            return False
        found = first == _EXISTED
        self._surprises = self._surprises + 1 if left not in (None, found) else 0
        if self._surprises >= _PROOF:
            return True
        if found:
            self._left = False
        else:
            self._writing = client.subscribe(_FLAG)[1]
        return False

    def subscribed(self, mid: int, reasons: Sequence[Any]) -> bool:
        """Take a SUBACK, and return whether it was the flag's."""
        if mid != self._writing:
            return False
        self._writing, self._left = 0, None if reasons[0].is_failure else True
        return True
