"""Notice that a model's file has been replaced."""

from contextlib import suppress
from pathlib import Path

_LOOK_SECONDS = 0.5


class ModelWatch:
    """Make it before the model is read, so that no replacement goes unseen."""

    def __init__(self, path: Path) -> None:
        self._path, self._look_at = path, 0.0
        self._taken = self._seen = self._version()

    def replaced(self, now: float) -> bool:
        """True once for each new file. It must stand still for a look, or it may be half copied."""
        if now < self._look_at:
            return False
        self._look_at = now + _LOOK_SECONDS
        before, self._seen = self._seen, self._version()
        if self._seen in (None, self._taken) or self._seen != before:
            return False
        self._taken = self._seen
        return True

    def _version(self) -> tuple[int, ...] | None:
        with suppress(OSError):
            found = self._path.stat()
            return found.st_ino, found.st_size, found.st_mtime_ns
        return None
