"""Standard streams whose readers cannot hold up a running centre."""

import io
import os
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from threading import Condition, Thread
from typing import Any

from evifuse.cli.console import notice

_MOST_BYTES = 32 << 20
_PATIENCE_SECONDS, _PARTING_SECONDS = 0.05, 2.0


class Outlet(io.RawIOBase):
    """Writes to a file descriptor from a thread, and holds what its reader has yet to take.

    Attributes
    ----------
    skipped : int
        The lines left out, because `most_bytes` were waiting or the outlet was closed on them.
    failure : OSError or None
        What ended the writing.
    """

    def __init__(self, descriptor: int, most_bytes: int = _MOST_BYTES) -> None:
        self.skipped = 0
        self.failure: OSError | None = None
        self._descriptor, self._room = descriptor, most_bytes
        self._blocks: deque[bytes] = deque()
        self._change = Condition()
        Thread(target=self._pass_on, daemon=True).start()

    def write(self, data: Any) -> int:
        block = bytes(data)
        with self._change:
            if self._room <= 0 or self.failure:
                self.skipped += block.count(b"\n")
                return len(block)
            self._blocks.append(block)
            self._room -= len(block)
            self._change.notify_all()
            if len(self._blocks) == 1:  # A reader that keeps up has it before the caller goes on.
                self._change.wait_for(self._settled, _PATIENCE_SECONDS)
        return len(block)

    def close(self) -> None:
        with self._change:
            if not self.closed:
                self._change.wait_for(self._settled, _PARTING_SECONDS)
                self.skipped += sum(block.count(b"\n") for block in self._blocks)
            super().close()
            self._change.notify_all()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def _settled(self) -> bool:
        return not self._blocks or self.failure is not None

    def _pass_on(self) -> None:
        while True:
            with self._change:
                self._change.wait_for(lambda: self._blocks or self.closed)
                if self.closed:
                    return
                rest = memoryview(self._blocks[0])
            try:
                while rest:
                    rest = rest[os.write(self._descriptor, rest) :]
            except OSError as error:
                self.failure = error
                return
            finally:
                with self._change:
                    self._room += len(self._blocks.popleft())
                    self._change.notify_all()


@contextmanager
def standard_outlets() -> Iterator[Outlet]:
    """Send standard output and error through outlets, and yield that of the output."""
    if sys.stdout is None:
        raise OSError("standard output is closed; send it to a file or to /dev/null")
    out, err = Outlet(1), Outlet(2)
    with closing(err), redirect_stderr(_text(err, sys.stdout.encoding)):
        with closing(out), redirect_stdout(_text(out, sys.stdout.encoding)):
            yield out
        if out.failure:  # Not as itself: other commands take a broken pipe for a normal end.
            raise OSError(f"cannot write to standard output: {out.failure.strerror}")
        if out.skipped:
            notice(f"Lines left out of standard output, which was not read: {out.skipped:,}.")


def _text(outlet: Any, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(outlet, encoding, "backslashreplace")
