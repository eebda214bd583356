"""The one estimate of cost, and the one limit on it.

An operation counts its work before doing it, and only this file prices it. The time that a batch
takes grows with its rows unchecked; what counts is a result's memory, the plan, and one row's work.
"""

from evifuse.belief.errors import TooLargeError

_MAX_COST = 2**32  # In steps, of about a nanosecond each. It is also the price of 2 GiB of floats.


def affordable(
    *,
    steps: float = 0,
    stored: int = 0,
    factors: int = 0,
    pairs: int = 0,
    sorts: int = 0,
    wide: bool = False,
) -> bool:
    """Whether the dearest part of some work is within the limit.

    Parameters
    ----------
    steps : float
        Turns of a compiled loop.
    stored : int
        Floats in memory.
    factors : int
        Masses that are multiplied one at a time, and not as a vector of rows.
    pairs : int
        Pairs of sets for which a plan finds the place of the product, once for each 64 classes.
    sorts : int
        Sets that a plan puts in order.
    wide : bool
        Whether those sets are Python's integers, which are slow to sort.
    """
    sorting = 512 * (32 if wide else 1) * sorts
    return max(steps, 16 * stored, 32 * factors, 128 * pairs, sorting) <= _MAX_COST


def too_large(work: str, advice: str) -> TooLargeError:
    """The refusal of work that is not `affordable`."""
    return TooLargeError(f"{work}, which is past the limit on cost; {advice}")


def check_size(rows: int, columns: int) -> None:
    """Refuse a result that would not fit in memory."""
    if not affordable(stored=rows * columns):
        raise too_large(
            f"the result needs {columns:,} values or more for each of {rows:,} rows",
            "work on fewer rows at a time",
        )


def too_many_products(planned: int, sources: int, products: int) -> TooLargeError:
    """The refusal of a plan that has come to so many products, part of the way through."""
    return too_large(
        f"the first {planned:,} of {sources:,} sources already take {products:,} products of focal "
        "sets a row",
        'use fewer focal sets, or rule="average"',
    )
