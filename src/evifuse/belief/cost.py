"""The one limit on an operation's cost, which is estimated before the work is done.

The unit is one step of a compiled loop, or about a nanosecond. The time that a batch takes grows
with its rows unchecked; what counts is the memory of a result, the plan, and the work of one row.
"""

from evifuse.belief.errors import TooLargeError

MAX_COST = 2**32
STORED = 16  # The cost of a float in memory, so that the limit is 2 GiB of them.
PLANNED = 128  # The cost of working out where the product of two sets goes.


def affordable(cost: float) -> bool:
    """Whether a cost is within the limit."""
    return cost <= MAX_COST


def too_large(work: str, advice: str) -> TooLargeError:
    """The refusal of work that is not `affordable`."""
    return TooLargeError(f"{work}, which is past the limit on cost; {advice}")


def check_size(rows: int, columns: int) -> None:
    """Refuse a result that would not fit in memory."""
    if not affordable(STORED * rows * columns):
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
