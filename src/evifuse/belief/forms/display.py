"""A mass as a line of text, and as a table for notebooks. Both show the heaviest sets."""

from collections.abc import Callable, Sequence
from html import escape
from itertools import islice

import numpy as np

from evifuse.belief.container import MassContainer
from evifuse.belief.frame import Frame
from evifuse.runtime.arrays import Floats, Ints

_SETS_IN_TEXT, _SETS_IN_TABLE, _ROWS, _LABELS = 8, 16, 10, 6


def text(mass: MassContainer) -> str:
    """One line."""
    if mass.shape:
        return f"<Mass of shape {mass.shape} on {mass.frame!r}>"
    columns, hidden = _heaviest(mass.values, _SETS_IN_TEXT)
    shown = [
        f"{_name(mass.frame, int(mass.layout.masks[c]))}: {mass.values[c]:.4g}" for c in columns
    ]
    return f"<Mass {{{', '.join(shown + ['...'] * bool(hidden))}}} on {mass.frame!r}>"


def html(mass: MassContainer, measures: Sequence[Callable[[object], Floats]]) -> str:
    """Mass, belief and plausibility, from `measures`; for a batch, its first rows' masses."""
    places = list(islice(np.ndindex(mass.shape), _ROWS))
    first = np.array([mass.values[place] for place in places]).reshape(-1, mass.layout.size)
    columns, hidden = _heaviest(first.sum(axis=0), _SETS_IN_TABLE)
    masks = mass.layout.masks[columns].tolist()
    names = [_name(mass.frame, mask) for mask in masks]
    if mass.shape:
        header, body = ["row", *names], first[:, columns].tolist()
        names = [", ".join(map(str, place)) for place in places]
    else:
        header = ["set", "mass", "belief", "plausibility"]
        sets = [list(mass.frame.decode(mask)) for mask in masks]
        body = [[measure(a) for measure in measures] for a in sets]
    caption = f"Mass of shape {mass.shape}" if mass.shape else "Mass"
    caption += f" on {mass.frame!r}" + f"; {hidden:,} lighter sets are not shown" * bool(hidden)
    head = "".join(f"<th>{escape(name)}</th>" for name in header)
    rows = "".join(
        f"<tr><th>{escape(name)}</th>{''.join(f'<td>{x:.4g}</td>' for x in numbers)}</tr>"
        for name, numbers in zip(names, body, strict=True)
    )
    # The classes keep a notebook from typesetting labels that hold dollar signs.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(caption)}</caption>'
        f"<thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>"
    )


def _heaviest(masses: Floats, most: int) -> tuple[Ints, int]:
    """The columns to show, in the layout's order, and how many others have mass."""
    focal = np.flatnonzero(masses)
    shown = np.sort(focal[np.argsort(-masses[focal], kind="stable")[:most]])
    return shown, len(focal) - len(shown)


def _name(frame: Frame, mask: int) -> str:
    labels = frame.decode(mask)
    if len(labels) == len(frame):
        return "frame"
    names = [*map(repr, labels[:_LABELS]), *["..."] * (len(labels) > _LABELS)]
    return names[0] if len(labels) == 1 else f"({', '.join(names)})"
