"""Proportional conflict redistribution: a product that clashes returns to the sets that made it.

The shares depend on every factor, so each choice of one focal set a source must be visited.
"""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from evifuse.belief._kernels.pcr_kernels import PRODUCTS, SUMS, SUMS_KEPT, redistribute
from evifuse.belief.cost import affordable, too_large
from evifuse.belief.engines.sources import Fused, Sources
from evifuse.belief.engines.walks import (
    Focal,
    Keys,
    Steps,
    Walk,
    focal_columns,
    intersecting,
    plan_steps,
)
from evifuse.belief.layout import Layout, covering, frame_only, union
from evifuse.belief.rules.domain import require_normal
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.threads import run_blocks

_BLOCK_PRODUCTS = 2**22


class _Choices(NamedTuple):
    layout: Layout
    steps: Steps
    ends: Ints  # The result's column for each last state, or -1 for a clash.
    homes: Ints  # The result's column for each of `steps.columns`.
    words: Ints  # Each of those sets, as a row of 64-bit words.


def pcr5(sources: Sources) -> Fused:
    """Each set's share is in proportion to the product of the masses given to it."""
    return _fuse(sources, "PCR5", PRODUCTS)


def pcr6(sources: Sources) -> Fused:
    """Each set's share is in proportion to the sum of the masses given to it."""
    return _fuse(sources, "PCR6", SUMS)


def pcr6_plus(sources: Sources) -> Fused:
    """As PCR6, but a set that holds all the others has no part in the clash, and no share."""
    return _fuse(sources, "PCR6+", SUMS_KEPT)


def _fuse(sources: Sources, name: str, sharing: int) -> Fused:
    require_normal(sources, name)
    focal = focal_columns(sources)
    if not sources.kept.size:
        _check_size(focal, name)
        return Fused(*_redistribute(sources, focal, sharing))
    # No mass is neutral under these rules, so rows that keep the same sources go together.
    order = np.lexsort(np.packbits(sources.kept, axis=0))
    changes = np.flatnonzero(np.diff(sources.kept[:, order], axis=1).any(axis=0))
    groups = []
    for rows in np.split(order, changes + 1):
        chosen = np.flatnonzero(sources.kept[:, rows[0]]).tolist()
        _check_size(tuple(focal[source] for source in chosen), name)
        groups.append((rows, chosen))
    each = [(layout, values) for layout, values, _ in sources.each(slice(None))]
    results = []
    for rows, chosen in groups:
        if chosen:
            group = Sources([(each[source][0], each[source][1][:, :, rows]) for source in chosen])
            results.append((rows, *_redistribute(group, focal_columns(group), sharing)))
    layout = union([sources.layout, *(own for _, own, _ in results)])
    out = np.zeros((layout.size, sources.rows))
    out[-1] = 1
    for rows, own, values in results:
        out[:, rows] = layout.place(values.T, own.masks).T
    return Fused(layout, out)


def _sizes(focal: Focal) -> list[int]:
    return [len(np.frombuffer(used, dtype=np.int64)) for used in focal]


def _check_size(focal: Focal, name: str) -> None:
    products = math.prod(_sizes(focal))
    if not affordable(factors=products * len(focal)):
        size = f"{products:,}" if products < 10**15 else f"about 1e{math.log10(products):.0f}"
        raise too_large(
            f"{name} on {len(focal):,} sources takes {size} products a row",
            'use fewer sources, or rule="murphy" or "yager"',
        )


def _redistribute(sources: Sources, focal: Focal, sharing: int) -> tuple[Layout, Floats]:
    if not (sources.count and sources.rows):
        return frame_only(sources.layout.classes), np.ones((1, sources.rows))
    if sources.count == 2:  # The three rules agree, and this sharing is the quickest.
        sharing = SUMS
    plan = _plan(sources.layout, focal)
    out = sources.room_for(plan.layout)
    run_blocks(
        lambda rows: redistribute(
            sources.stacked(rows), *plan.steps, *plan[2:], sharing, out[:, rows]
        ),
        sources.rows,
        _block_rows(sources, math.prod(_sizes(focal))),
    )
    return plan.layout, out


def _block_rows(sources: Sources, products: int) -> int:
    """Rows for a thread to take at once: enough to fill vectors, if their copy is small."""
    values = max(1, sources.count * sources.layout.size)
    return max(1, min(max(64, _BLOCK_PRODUCTS // max(1, products)), 2**18 // values + 7))


@lru_cache(maxsize=64)
def _plan(common: Layout, focal: Focal) -> _Choices:
    if common.kind == "singletons":  # Columns stand in for masks, which may be very long.
        walk = Walk(np.array([common.classes]), partial(_meet_columns, frame=common.classes))
        steps, states = plan_steps(walk, np.arange(common.size), focal, skips=False)
        layout, ends, homes = common, states, steps.columns
    else:
        steps, states = plan_steps(intersecting(common.classes), common.masks, focal, skips=False)
        sets = common.masks[steps.columns]
        layout = covering(common.classes, {*states.tolist(), *sets.tolist()} - {0})
        ends, homes = np.where(states != 0, layout.columns(states), -1), layout.columns(sets)
    length = 8 * (common.classes // 64 + 1)
    packed = b"".join(mask.to_bytes(length) for mask in common.masks[steps.columns].tolist())
    words = np.frombuffer(packed, dtype=np.int64).reshape(-1, length // 8)
    return _Choices(layout, steps, ends, homes, words)


def _meet_columns(states: Keys, sets: Keys, frame: int) -> Keys:
    """Intersect columns of the singletons layout; -1 is the empty set."""
    return np.where(states == frame, sets, np.where((sets == frame) | (sets == states), states, -1))
