"""A measured figure, its goal, and the table in which figures are printed."""

from typing import NamedTuple

LINE = "{:78}{:>12}  {:18}{:>11}{:>6}"


class Figure(NamedTuple):
    """`least` and `most` are the floor or target, where there is one."""

    name: str
    value: float
    unit: str
    least: float = 0
    most: float = 0

    @property
    def gap(self):
        """The factor by which the goal is missed. Below 1 it is met, and 0 is no goal."""
        return self.value / self.most if self.most else self.least and self.least / self.value


def speed_up(name, ours, theirs, least=0):
    return Figure(name, theirs / ours, "times as fast", least)


def show(title, figures):
    """Print each figure as it comes, and return them all."""
    print("\n" + LINE.format(title, "found", "", "goal", "gap"))
    shown = []
    for figure in figures:
        value = f"{figure.value:,.{0 if figure.value >= 100 else 2}f}"
        goal = f"<= {figure.most:,}" if figure.most else f">= {figure.least:,}"
        against = (goal, f"{figure.gap:.2f}") if figure.gap else ("", "")
        print(LINE.format(figure.name, value, figure.unit, *against).rstrip(), flush=True)
        shown.append(figure)
    return shown
