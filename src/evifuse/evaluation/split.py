"""Say how validation splits a table's rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from evifuse.io.table import list_names


@dataclass(frozen=True)
class Split:
    """What keeps rows together: their groups, the `time_columns`, or their order in the table."""

    by: Literal["groups", "time", "order"]
    time_columns: list[str]
    text: str

    @classmethod
    def of(cls, groups: int | None, time_columns: Sequence[str]) -> Self:
        """From the number of groups, and the columns that put the rows in order."""
        if groups and groups > 1:
            return cls("groups", [], f"Rows were split with their {groups:,} groups kept whole.")
        order = f"by {list_names(time_columns)}" if time_columns else "in the table's order"
        text = f"Rows were split into long stretches {order}, so that neighbours stay together."
        return cls("time" if time_columns else "order", list(time_columns), text)
