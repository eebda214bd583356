"""What `serve` and `node` share: the broker's options, stopping, and reports of refusals."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from evifuse.cli.console import notice

if TYPE_CHECKING:
    from evifuse.network.broker import Broker
    from evifuse.network.messages import RefusalError

_QUIET_SECONDS = 5.0


def _file(meaning: str) -> Any:
    return Option(metavar="FILE", help=meaning)


@dataclass(frozen=True)
class BrokerOptions:
    url: Annotated[
        str,
        Option(
            "--broker",
            metavar="URL",
            envvar="EVIFUSE_BROKER",
            help="mqtt://HOST[:PORT], or mqtts://.",
        ),
    ] = "mqtt://localhost:1883"
    prefix: Annotated[str, Option(metavar="TOPIC", help="What all topics start with.")] = "evifuse"
    username: Annotated[
        str | None,
        Option("--username", metavar="NAME", help="Log in, with the password in EVIFUSE_PASSWORD."),
    ] = None
    password_file: Annotated[Path | None, _file("Read the password from here.")] = None
    ca_file: Annotated[Path | None, _file("Trust this authority, not the system's.")] = None
    cert_file: Annotated[Path | None, _file("A client certificate.")] = None
    key_file: Annotated[Path | None, _file("The client certificate's key.")] = None
    cleartext_password: Annotated[
        bool, Option("--cleartext-password", help="Allow a password to another host without TLS.")
    ] = False

    def broker(self) -> "Broker":
        from evifuse.network.broker import Broker

        return Broker.from_url(
            self.url,
            username=self.username,
            password=self._password(),
            ca_file=self.ca_file,
            cert_file=self.cert_file,
            key_file=self.key_file,
            cleartext_password=self.cleartext_password,
        )

    def _password(self) -> str | None:
        if self.password_file is None:
            return os.environ.get("EVIFUSE_PASSWORD") or None
        try:
            return self.password_file.read_text("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise ValueError(f"{self.password_file} is not UTF-8 text") from None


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
