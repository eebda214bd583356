"""Replace a file in one step, so that a failed write loses nothing."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

_unfinished: set[Path] = set()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which takes its place if the block succeeds."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {target.parent} does not exist")
    if Path(path).exists() and not Path(path).is_file():
        raise ValueError(f"cannot write {path}: it is not a regular file")
    temporary = target.with_name(f".{uuid4().hex}{target.suffix}")
    _unfinished.add(temporary)
    try:
        temporary.touch()
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
        _unfinished.discard(temporary)


def remove_unfinished() -> None:
    """Remove the temporary files, for a process that is about to end without unwinding."""
    for temporary in list(_unfinished):
        temporary.unlink(missing_ok=True)
