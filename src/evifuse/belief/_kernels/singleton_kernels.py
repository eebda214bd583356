"""Kernels for masses on the singletons and the frame, at O(classes) a row.

Combining masses (s, W) and (m, w), where W and w are on the frame, gives

    s_i' = s_i (m_i + w) + W m_i        W' = W w

Nothing is subtracted, so a mass of 1e-15 keeps all its digits. The closed form
prod(m_i + w) - prod(w) would lose them.
"""

import numpy as np

from evifuse.belief._kernels.signatures import (
    KEPT,
    PLACES,
    VALUES,
    kernel_for,
    reads,
    row_kernel,
    writes,
)
from evifuse.belief._kernels.tiles import (
    discount_to,
    fill,
    leave_out,
    load,
    load_at,
    load_kept,
    normalise,
    scratch,
    store,
    tile_width,
    vector_width,
)
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import inlined

# Products start near the top of the float range. Unless their total ends below 1, any mass that
# underflowed on the way would also have underflowed in the normalised result.
HEADROOM = 2.0**960
NOISE = 4 * float(np.finfo(np.float64).eps)  # The relative error of a few roundings.


@inlined
def _absorb(fused: Floats, mass: Floats, count: int) -> None:
    frame = len(fused) - 1
    for i in range(frame):
        for row in range(count):
            fused[i, row] = (
                fused[i, row] * (mass[i, row] + mass[frame, row]) + fused[frame, row] * mass[i, row]
            )
    for row in range(count):
        fused[frame, row] *= mass[frame, row]


@row_kernel(PLACES, KEPT, writes(2), writes(1, "boolean"))
def dempster(begin: int, stop: int, places: Ints, kept: Bools, out: Floats, doubtful: Bools) -> int:
    """Dempster's rule; marks the rows that came near to underflow."""
    columns = len(out)
    width = vector_width(columns, stop - begin)
    fused, mass, total = scratch(columns, width), scratch(columns, width), np.empty(width)
    for start in range(begin, stop, width):
        count = min(width, stop - start)
        fill(fused, count, 0.0, HEADROOM)
        for source in range(len(places)):
            first, by_column, by_row = places[source]
            load_at(first + start * by_row, by_column, by_row, columns, count, mass)
            leave_out(kept, source, start, count, mass, total)
            _absorb(fused, mass, count)
        normalise(fused, count, total)
        store(fused, start, count, out)
        for row in range(count):
            doubtful[start + row] = total[row] < 1
    return 0


@kernel_for(VALUES, reads(2), writes(2))
def conjunctive(values: Floats, shares: Floats, out: Floats) -> None:
    """Combine the sources, each discounted to its share; the empty set's column comes first.

    Running sums give the clashes, since 1 minus the rest would blur a small conflict.
    """
    sources, columns, rows = values.shape
    width = tile_width(values, columns)
    fused, mass = scratch(columns + 1, width), scratch(columns, width)
    fused_below, mass_below = np.empty(width), np.empty(width)
    for start in range(0, rows, width):
        count = min(width, rows - start)
        fill(fused, count, 0.0, 1.0)
        for source in range(sources):
            load(values, source, start, count, mass)
            discount_to(shares, source, start, count, mass, mass_below, columns - 1)
            fused_below[:] = 0.0
            mass_below[:] = 0.0
            for i in range(columns - 1):
                for row in range(count):
                    held, new = fused[i + 1, row], mass[i, row]
                    fused[0, row] += held * mass_below[row] + new * fused_below[row]
                    fused_below[row] += held
                    mass_below[row] += new
            _absorb(fused[1:], mass, count)
        store(fused, start, count, out)


@inlined
def _scale_to_leader(mass: Floats, count: int, leader: Floats) -> None:
    """Give the most plausible class a plausibility of 1, which no power can underflow."""
    frame = len(mass) - 1
    for row in range(count):
        leader[row] = 0.0
    for i in range(frame):
        for row in range(count):
            leader[row] = max(leader[row], mass[i, row])
    for row in range(count):
        leader[row] = 1 / (leader[row] + mass[frame, row])
    for i in range(frame + 1):
        for row in range(count):
            mass[i, row] *= leader[row]


@kernel_for(VALUES, reads(1, "int64"), writes(2))
def power(values: Floats, copies: Ints, out: Floats) -> None:
    """Dempster's rule on copies of a lone source, by repeated squaring."""
    _, columns, rows = values.shape
    frame = columns - 1
    width = tile_width(values, columns)
    fused, mass = scratch(columns, width), scratch(columns, width)
    factor, spare = scratch(columns, width), np.empty(width)
    exponent = np.empty(width, dtype=np.int64)
    for start in range(0, rows, width):
        count = min(width, rows - start)
        load(values, 0, start, count, mass)
        _scale_to_leader(mass, count, spare)
        fill(fused, count, 0.0, 1.0)
        bits = 0
        for row in range(count):
            exponent[row] = copies[start + row]
            bits |= exponent[row]
        bit = 1
        while bit <= bits:
            if bits & bit:
                for i in range(columns):
                    ignorance = 1.0 if i == frame else 0.0
                    for row in range(count):
                        factor[i, row] = mass[i, row] if exponent[row] & bit else ignorance
                _absorb(fused, factor, count)
            bit <<= 1
            if bit <= bits:
                for i in range(frame):
                    for row in range(count):
                        mass[i, row] *= mass[i, row] + 2 * mass[frame, row]
                for row in range(count):
                    mass[frame, row] *= mass[frame, row]
        normalise(fused, count, spare)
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
