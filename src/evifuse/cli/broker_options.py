"""What `serve` and `node` share: the broker's options, stopping, and reports of refusals."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from evifuse.cli.console import notice

if TYPE_CHECKING:
    from evifuse.network.broker import Broker
    from evifuse.network.messages import RefusalError

DEFAULT_URL, DEFAULT_PREFIX = "mqtt://localhost:1883", "evifuse"
_QUIET_SECONDS = 5.0


def _file(flag: str, meaning: str) -> Any:
    return Option(flag, metavar="FILE", help=meaning)


Url = Annotated[
    str,
    Option(
        "--broker", metavar="URL", envvar="EVIFUSE_BROKER", help="mqtt://HOST[:PORT], or mqtts://."
    ),
]
Prefix = Annotated[str, Option("--prefix", metavar="TOPIC", help="What all topics start with.")]
Username = Annotated[
    str | None,
    Option("--username", metavar="NAME", help="Log in, with the password in EVIFUSE_PASSWORD."),
]
PasswordFile = Annotated[Path | None, _file("--password-file", "Read the password from here.")]
CaFile = Annotated[Path | None, _file("--ca-file", "Trust this authority, not the system's.")]
CertFile = Annotated[Path | None, _file("--cert-file", "A client certificate.")]
KeyFile = Annotated[Path | None, _file("--key-file", "The client certificate's key.")]
Cleartext = Annotated[
    bool, Option("--cleartext-password", help="Allow a password to another host without TLS.")
]


def broker_from(url: str, password_file: Path | None, **options: Any) -> "Broker":
    from evifuse.network.broker import Broker

    password = os.environ.get("EVIFUSE_PASSWORD") or None
    if password_file is not None:
        try:
            password = password_file.read_text("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise ValueError(f"{password_file} is not UTF-8 text") from None
    return Broker.from_url(url, password=password, **options)


@contextmanager
def stop_on_signals() -> Iterator[Callable[[], bool]]:
    """Turn Ctrl-C and SIGTERM into a request, and yield the function that tells of it."""
    received: list[int] = []
    before = {
        number: signal.signal(number, lambda number, frame: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def printable(text: object) -> str:
    """Text from the network, with nothing in it that a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


class RefusalLog:
    """Reports each kind of refusal at most once in a few seconds."""

    def __init__(self) -> None:
        self.total = 0
        self._quiet_until: dict[str, float] = {}
        self._unshown: dict[str, int] = {}

    def __call__(self, place: str, refusal: "RefusalError") -> None:
        self.total += 1
        kind, now = refusal.kind, time.monotonic()
        if now < self._quiet_until.get(kind, now):
            self._unshown[kind] = self._unshown.get(kind, 0) + 1
            return
        self._quiet_until[kind] = now + _QUIET_SECONDS
        unshown = self._unshown.pop(kind, 0)
        others = f" (and {unshown:,} more of this kind)" if unshown else ""
        notice(printable(f"Refused {place[:200]}: {refusal}{others}"))
