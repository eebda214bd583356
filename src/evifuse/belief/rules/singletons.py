"""Closed forms for masses on single classes and the frame: O(classes) a source.

Results have the columns of `with_empty`: the empty set, each class, then the whole frame.
"""

from functools import cache

import numpy as np

from evifuse.belief.kernels.tiles import (
    KEPT,
    VALUES,
    kernel_for,
    load,
    load_kept,
    reads,
    scratch,
    store,
    tile_width,
    writes,
)
from evifuse.belief.layout import Layout, covering, singletons
from evifuse.belief.rules.lattice import NOISE
from evifuse.runtime.arrays import Bools, Floats


def applies(layout: Layout) -> bool:
    """Whether masses in this layout can use the closed forms."""
    return layout.kind == "singletons" and layout.classes > 1


@cache
def with_empty(classes: int) -> Layout:
    """The empty set, each class alone, then the whole frame."""
    return covering(classes, [0, *singletons(classes).masks.tolist()])


@kernel_for(VALUES, reads(2), writes(2))
def conjunctive(values: Floats, shares: Floats, out: Floats) -> None:
    """Combine the sources, each discounted to its share. Running sums give the clashes."""
    sources, columns, rows = values.shape
    classes, width = columns - 1, tile_width(values, columns)
    fused, mass = scratch(columns + 1, width), scratch(columns, width)
    fused_below, mass_below = np.empty(width), np.empty(width)
    for start in range(0, rows, width):
        count = min(width, rows - start)
        fused[:] = 0.0
        fused[columns] = 1.0
        for source in range(sources):
            load(values, source, start, count, mass)
            if shares.size:
                share = mass_below
                for row in range(count):
                    share[row] = shares[source, start + row]
                for i in range(columns):
                    for row in range(count):
                        mass[i, row] = share[row] * mass[i, row] if share[row] > 0 else 0.0
                # Stored first, or reassociation could add a tiny mass to 1 and lose it.
                for row in range(count):
                    share[row] = 1 - share[row]
                for row in range(count):
                    mass[classes, row] += share[row]
            fused_below[:] = 0.0
            mass_below[:] = 0.0
            for i in range(classes):
                for row in range(count):
                    held, new = fused[i + 1, row], mass[i, row]
                    fused[0, row] += held * mass_below[row] + new * fused_below[row]
                    fused_below[row] += held
                    mass_below[row] += new
                for row in range(count):
                    held, new = fused[i + 1, row], mass[i, row]
                    fused[i + 1, row] = (
                        held * (new + mass[classes, row]) + fused[columns, row] * new
                    )
            for row in range(count):
                fused[columns, row] *= mass[classes, row]
        store(fused, start, count, out)


@kernel_for(VALUES, KEPT, writes(2))
def cautious(values: Floats, kept: Bools, out: Floats) -> None:
    """With the odds r(i) = m(i) / m(frame), a class has the weight 1 / (1 + r(i)).

    So the result has the greatest odds R(i) of each class. The empty set's weight then makes its
    m(frame) the least, over the sources, of m(frame) times the product of (1 + r(i)) / (1 + R(i)).
    """
    sources, columns, rows = values.shape
    classes, width = columns - 1, tile_width(values, columns)
    fused, mass, weights = (
        scratch(columns + 1, width),
        scratch(columns, width),
        scratch(columns, width),
    )
    present, inverse, product = np.empty(width), np.empty(width), np.empty(width)
    for start in range(0, rows, width):
        count = min(width, rows - start)
        fused[:] = 0.0
        fused[0] = 1.0
        fused[columns] = 1.0
        for settled in range(2):
            for source in range(sources):
                load(values, source, start, count, mass)
                load_kept(kept, source, start, count, present)
                for row in range(count):
                    product[row] = mass[classes, row]
                    inverse[row] = 1 / mass[classes, row]
                for i in range(classes):
                    if settled:
                        for row in range(count):
                            mass[i, row] = (1 + mass[i, row] * inverse[row]) * weights[i, row]
                        for row in range(count):
                            product[row] *= mass[i, row]
                    else:
                        for row in range(count):
                            odds = mass[i, row] * inverse[row] if present[row] else 0.0
                            fused[i + 1, row] = max(fused[i + 1, row], odds)
                if settled:
                    for row in range(count):
                        least = min(fused[columns, row], product[row])
                        fused[columns, row] = least if present[row] else fused[columns, row]
            for i in range(classes):
                if settled:
                    for row in range(count):
                        fused[i + 1, row] *= fused[columns, row]
                        fused[0, row] -= fused[i + 1, row]
                else:
                    for row in range(count):
                        weights[i, row] = 1 / (1 + fused[i + 1, row])
        for row in range(count):
            rest = fused[0, row] - fused[columns, row]
            fused[0, row] = rest if rest > NOISE * columns else 0.0
        store(fused, start, count, out)
