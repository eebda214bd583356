"""The unit of an epoch time, which its size tells."""

from typing import Any


def epoch_unit(time: Any) -> Any:
    """How many of its unit make a second, for a number or for each in an array.

    1e11 is the year 5138 in seconds, and 1973 in milliseconds.
    """
    size = abs(time)
    return 1000.0 ** (1 * (size >= 1e11) + (size >= 1e14) + (size >= 1e17))
