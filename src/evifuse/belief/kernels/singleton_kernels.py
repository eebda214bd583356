"""Kernels for masses on the singletons and the frame, at O(classes) a row.

Combining masses (s, W) and (m, w), where W and w are on the frame, gives

    s_i' = s_i (m_i + w) + W m_i        W' = W w

Nothing is subtracted, so a mass of 1e-15 keeps all its digits. The closed form
prod(m_i + w) - prod(w) would lose them.
"""

from typing import Any

import numpy as np
from numba import types

from evifuse.belief.kernels.tiles import (
    KEPT,
    PLACES,
    TABLE_OUT,
    VALUES,
    address,
    fill,
    kernel_for,
    load,
    load_source,
    normalise,
    reads,
    scratch,
    store,
    tile_width,
    writes,
)
from evifuse.belief.kernels.vectors import (
    AHEAD_BYTES,
    LANES,
    floats_at,
    lane_sum,
    prefetch,
    read,
    repeat,
    write,
)
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import inlined
from evifuse.runtime.team import row_kernel

# Products start near the top of the float range. Unless their total ends below 1, any mass that
# underflowed on the way would also have underflowed in the normalised result.
HEADROOM = 2.0**960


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


@kernel_for(VALUES, KEPT, writes(2), writes(1, "boolean"))
def dempster(values: Floats, kept: Bools, out: Floats, doubtful: Bools) -> None:
    """Dempster's rule; marks the rows that came near to underflow."""
    sources, columns, rows = values.shape
    width = tile_width(values, columns)
    fused, mass, total = scratch(columns, width), scratch(columns, width), np.empty(width)
    for start in range(0, rows, width):
        count = min(width, rows - start)
        fill(fused, count, 0.0, HEADROOM)
        for source in range(sources):
            load_source(values, kept, source, start, count, mass, total)
            _absorb(fused, mass, count)
        normalise(fused, count, total)
        store(fused, start, count, out)
        for row in range(count):
            doubtful[start + row] = total[row] < 1


@inlined
def _meet(fused: Any, frame: float, first: int, i: int, classes: int) -> tuple[Any, float]:
    """Absorb a vector of classes, from class i on, of the mass at an address."""
    prefetch(first + 8 * i + AHEAD_BYTES)
    mass, ignorance = read(first + 8 * i, classes - i), floats_at(first)[classes]
    return fused * (mass + repeat(ignorance)) + repeat(frame) * mass, frame * ignorance


@inlined
def _finish(unscaled: int, sums: Any, frame: float, classes: int, target: int) -> bool:
    """Write a row, normalised, and return whether it came near to underflow."""
    total: float = lane_sum(sums) + frame
    for i in range(0, classes, LANES):
        write(target + 8 * i, classes - i, read(unscaled + 8 * i, LANES) / repeat(total))
    floats_at(target)[classes] = frame / total
    return total < 1


@row_kernel(PLACES, KEPT, TABLE_OUT, writes(1, "boolean"))
def dempster_by_row(
    start: int, stop: int, places: Ints, kept: Bools, out: Floats, doubtful: Bools
) -> int:
    """As `dempster`, for arrays whose columns are adjacent; `out` is (rows, columns).

    A vector of classes meets every source without leaving its register. Two rows go together, so
    that neither waits for its last product; an odd row out is done twice.
    """
    columns = out.shape[1]
    classes, keep_all = columns - 1, kept.size == 0
    line = scratch(2, classes + LANES)
    first_line, second_line = address(line), address(line) + line.strides[0]
    for row in range(start, stop, 2):
        other = min(row + 1, stop - 1)
        sums = other_sums = repeat(0.0)
        frame = other_frame = HEADROOM
        for i in range(0, classes, LANES):
            fused = other_fused = repeat(0.0)
            frame = other_frame = HEADROOM
            for at in range(len(places)):
                source = np.uint64(at)
                first, by_row = places[source, 0], places[source, 2]
                if keep_all or kept[source, np.uint64(row)]:
                    fused, frame = _meet(fused, frame, first + row * by_row, i, classes)
                if keep_all or kept[source, np.uint64(other)]:
                    other_fused, other_frame = _meet(
                        other_fused, other_frame, first + other * by_row, i, classes
                    )
            write(first_line + 8 * i, LANES, fused)
            write(second_line + 8 * i, LANES, other_fused)
            sums, other_sums = sums + fused, other_sums + other_fused
        doubtful[row] = _finish(first_line, sums, frame, classes, address(out) + 8 * row * columns)
        doubtful[other] = _finish(
            second_line, other_sums, other_frame, classes, address(out) + 8 * other * columns
        )
    line[0, 0] = 0.0  # Numba frees an array after its last use by name.
    return 0


@kernel_for(VALUES, KEPT, writes(1))
def conflict(values: Floats, kept: Bools, out: Floats) -> None:
    """The sum of the products that clash; 1 minus the rest would blur a small conflict."""
    sources, columns, rows = values.shape
    width = tile_width(values, columns)
    fused, mass = scratch(columns, width), scratch(columns, width)
    sums = scratch(3, width)
    clash, fused_before, mass_before = sums[0], sums[1], sums[2]
    for start in range(0, rows, width):
        count = min(width, rows - start)
        fill(fused, count, 0.0, 1.0)
        fill(sums, count, 0.0, 0.0)
        for source in range(sources):
            load_source(values, kept, source, start, count, mass, mass_before)
            for row in range(count):
                fused_before[row] = fused[0, row]
                mass_before[row] = mass[0, row]
            for i in range(1, columns - 1):
                for row in range(count):
                    clash[row] += (
                        fused[i, row] * mass_before[row] + mass[i, row] * fused_before[row]
                    )
                    fused_before[row] += fused[i, row]
                    mass_before[row] += mass[i, row]
            _absorb(fused, mass, count)
        for row in range(count):
            out[start + row] = min(clash[row], 1.0)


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


@row_kernel(reads(2), types.float64, TABLE_OUT)
def add_frame(start: int, stop: int, values: Floats, parts: float, out: Floats) -> int:
    """Add one of so many equal parts of the frame's mass to each class; rows come first."""
    values, out, classes = values[start:stop], out[start:stop], out.shape[1]
    adjacent = values.strides[1] == 8
    for row in range(len(out)):
        share = values[row, classes] / parts
        first, target = address(values) + row * values.strides[0], address(out) + 8 * row * classes
        for i in range(0, classes if adjacent else 0, LANES):
            write(target + 8 * i, classes - i, read(first + 8 * i, classes - i) + repeat(share))
        for i in range(0 if adjacent else classes):
            out[row, i] = values[row, i] + share
    return 0
