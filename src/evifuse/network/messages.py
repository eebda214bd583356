"""What nodes send, and what the centre answers. Each is one JSON object."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from evifuse.signals.epochs import epoch_unit

LONGEST_NAME = 256
_SECONDS = 1e10  # A smaller time is in seconds, with no need to ask.
Name = Annotated[str, Meta(min_length=1, max_length=LONGEST_NAME)]
Share = Annotated[float, Meta(ge=0, le=1)]
Whole = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Value = float | str | bool | None


class Message(Struct, omit_defaults=True, gc=False):
    """One sensor's word on one entity: `values`, `says`, `mass` or `label`.

    Attributes
    ----------
    time : float or str
        When it was measured, as an epoch time or ISO 8601 (UTC unless it has an offset).
    values : list, dict or one value
        Raw readings, in the order of the sensor's columns or by their names.
    says : (model, health, masses)
        A node's compact report, from its part of the model with this fingerprint.
    step, symptom, since
        With `says`, from a timeline model's node: the number of the step, what its watchdogs and
        limits found, and the time from which a sensor has been silent or frozen.
    mass : list or dict
        The masses of each class and then the frame; or by class, with the rest on the frame.
    label : a class
    health, confidence : float
        The sensor's own health, and the support that a `label` deserves.
    node, seq
        The sender, if a sensor has several, and the number of this message among the sender's.
    received : float or str
        When it arrived. Only a replay reads this.
    """

    entity: Name | Whole | None = None
    sensor: Name | None = None
    time: float | str | None = None
    received: float | str | None = None
    values: list[Value] | dict[str, Any] | Value = None
    says: tuple[str, Share, list[Share]] | None = None
    mass: list[Share] | dict[str, Share] | None = None
    label: int | Value = None
    health: Share = 1.0
    confidence: Share | None = None
    model: Name | None = None
    node: Name | None = None
    seq: Whole | None = None
    step: Whole | None = None
    symptom: str | None = None
    since: float | None = None


class Decision(Struct, gc=False):
    """The centre's answer for one entity.

    Attributes
    ----------
    time : float
        That of the newest measurement used, or of the expiry that ended in silence.
    label : a class, or None
        With None, `reason` says why.
    sensors, missing, distrusted : tuple of str
        The sensors with live evidence, those without, and those of the first with health under 0.5.
    id : str
        The same whenever this decision is delivered again.
    """

    entity: str | int
    time: float
    label: Any
    confidence: float | None
    conflict: float
    sensors: tuple[str, ...]
    missing: tuple[str, ...]
    distrusted: tuple[str, ...]
    reason: str | None
    id: str


class RefusalError(ValueError):
    """Why a message changes nothing. `kind` is one of a few fixed phrases, to count by."""

    def __init__(self, kind: str, detail: str) -> None:
        self.kind, self.detail = kind, detail[:200]
        super().__init__(f"{kind}: {self.detail}")

    def showing(self, example: object) -> "RefusalError":
        """Add a message that would be accepted."""
        shown = msgspec.json.format(msgspec.json.encode(example), indent=0).decode()
        self.args = (f"{self.kind}: {self.detail}; this would be accepted: {shown}",)
        return self


_decode = msgspec.json.Decoder(Message).decode
# Python's json module writes a missing number as NaN, which is not JSON.
_BARE_NAN = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|NaN')


def check_size(payload: bytes, max_bytes: int) -> None:
    if len(payload) > max_bytes:
        raise RefusalError("oversized", f"more than {max_bytes:,} bytes")


def parse(payload: bytes, max_bytes: int) -> Message:
    check_size(payload, max_bytes)
    try:
        try:
            return _decode(payload)
        except msgspec.DecodeError:
            if b"NaN" not in payload:
                raise
            return _decode(_BARE_NAN.sub(lambda found: found[1] or b"null", payload))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RefusalError("malformed", str(error)) from None


def identify(message: Message, entity: str, sensor: str) -> None:
    """Give a message the entity and sensor of its topic, which it may not contradict."""
    if message.sensor not in (None, sensor) or (
        message.entity is not None and str(message.entity) != entity
    ):
        claim = f"{message.sensor!r} of {message.entity!r}"
        raise RefusalError("wrong topic", f"it claims to be {claim}, not {sensor!r} of {entity!r}")
    if not 0 < len(entity) <= LONGEST_NAME:
        raise RefusalError("malformed", f"an entity's name has 1 to {LONGEST_NAME} characters")
    message.entity, message.sensor = entity, sensor


def seconds(time: float | str) -> float:
    """Epoch seconds, from ISO 8601 or from epoch seconds, milli-, micro- or nanoseconds."""
    if not isinstance(time, str):
        return float(time if -_SECONDS < time < _SECONDS else time / epoch_unit(time))
    try:
        moment = datetime.fromisoformat(time)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        raise RefusalError("malformed", f"{time!r} is neither a number nor ISO 8601") from None
