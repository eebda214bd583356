"""What a user can say about recordings, and what a model remembers of it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Layout:
    """Whatever is None is worked out from the files.

    Attributes
    ----------
    time : str, optional
        The column of times, or a date's and a time of day's with a comma between them.
    recording : str, optional
        The column that names each row's recording, or else "file" or "folder".
    labels : Path, optional
        A table of intervals, with a start, an end and a label.
    rate : float, optional
        The rows in a second of a file that has no clock.
    """

    time: str | None = None
    recording: str | None = None
    labels: Path | None = None
    rate: float | None = None

    def __post_init__(self) -> None:
        if self.rate is not None and not 1e-9 < self.rate < 1e9:
            raise ValueError(f"--rate is the rows in a second, such as 50 or 0.1; got {self.rate}")
