"""The errors that a caller may want to tell apart, and how errors name rows."""

import numpy as np

from evifuse.runtime.arrays import Bools, Ints

_ROWS_NAMED = 5


class TotalConflictError(ValueError):
    """No class is left plausible, so the result is undefined."""


class TooLargeError(ValueError):
    """The operation would need more time or memory than is reasonable."""


def name_rows(rows: Ints, shape: tuple[int, ...]) -> str:
    """Return " in rows 3, 8" for flat positions in a batch, and nothing for a single mass."""
    if not shape:
        return ""
    places = np.transpose(np.unravel_index(rows[:_ROWS_NAMED], shape)).tolist()
    names = ", ".join(str(place[0] if len(shape) == 1 else tuple(place)) for place in places)
    more = f" and {len(rows) - _ROWS_NAMED:,} more" if len(rows) > _ROWS_NAMED else ""
    return f" in row{'s' if len(rows) > 1 else ''} {names}{more}"


def require(valid: Bools | np.bool_, problem: str, error: type[ValueError] = ValueError) -> None:
    """Raise unless every row is valid. The rows at fault are named at the `{}` of `problem`."""
    if not valid.all():
        raise error(problem.format(name_rows(np.flatnonzero(~valid), valid.shape)))
