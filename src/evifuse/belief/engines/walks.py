"""Multiply sources in turn, gathering the products that a rule cannot tell apart.

A rule remembers one integer, its state, of the sets chosen so far: their intersection, their
union, or both. The states that can be reached are worked out once for a batch. Nothing is
subtracted, so a tiny mass is as accurate as a large one.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evifuse.belief._kernels import sparse_kernels
from evifuse.belief.cost import affordable, too_many_products
from evifuse.belief.engines.sources import Fused, Sources
from evifuse.belief.layout import Layout, covering, mask_array
from evifuse.runtime.arrays import Bools, Floats, Ints

Keys = NDArray[Any]
Focal = tuple[bytes, ...]  # Each source's columns in use, in a form that a cache can hash.


class Walk(NamedTuple):
    """A rule's first state, how a set changes a state, and the set that a last state stands for."""

    start: Keys
    merge: Callable[[Keys, Keys], Keys]
    finish: Callable[[Keys], Keys] = np.asarray


class Steps(NamedTuple):
    """Where each product goes.

    `spans[s]` is (first, sets, offset, states) for source s. Its set j is the column
    `columns[first + j]`, and takes state i to state `targets[offset + j * states + i]`.
    """

    spans: Ints
    columns: Ints
    targets: Ints


def focal_columns(sources: Sources) -> Focal:
    """The columns of the common layout on which each source has mass; none if it is never kept."""
    focal: list[bytes] = []
    for own, values in sources.parts:
        for source in range(len(values)):
            columns = np.empty(own.size, dtype=np.int64)
            columns = columns[: sparse_kernels.list_used(values, source, columns)]
            if own is not sources.layout:
                columns = sources.layout.columns(own.masks[columns])
            focal.append(columns.tobytes())
    if sources.kept.size:
        heard = np.asarray(sources.kept.any(axis=1))
        return tuple(used if kept else b"" for used, kept in zip(focal, heard, strict=True))
    return tuple(focal)


def plan_steps(walk: Walk, sets: Keys, focal: Focal, *, skips: bool) -> tuple[Steps, Keys]:
    """Return the steps and the last states. With `skips`, a further set changes no state."""
    states, spans = walk.start, []
    columns, targets = [np.zeros(0, dtype=np.int64)], [np.zeros(0, dtype=np.int64)]
    settled: dict[bytes, tuple[int, ...]] = {}  # Steps that lead back to the present states.
    first = offset = 0
    for used in focal:
        if used in settled:
            spans.append(settled[used])
            continue
        own = np.frombuffer(used, dtype=np.int64)
        products = offset + len(states) * len(own)
        if not affordable(sorts=products, wide=states.dtype == object):
            raise too_many_products(len(spans) + 1, len(focal), products)
        reached = walk.merge(states, sets[own, None]).ravel()
        if skips:
            reached = np.concatenate([reached, states])
        following, places = np.unique(reached, return_inverse=True)
        spans.append((first, len(own), offset, len(states)))
        settled = {**settled, used: spans[-1]} if np.array_equal(following, states) else {}
        columns.append(own)
        targets.append(places)
        states, first, offset = following, first + len(own), offset + len(places)
    table = np.array(spans, dtype=np.int64).reshape(-1, 4)
    return Steps(table, np.concatenate(columns), np.concatenate(targets)), states


def intersecting(classes: int) -> Walk:
    """Remember the intersection."""
    return Walk(mask_array([(1 << classes) - 1], classes), np.bitwise_and)


def uniting(classes: int) -> Walk:
    """Remember the union."""
    return Walk(mask_array([0], classes), np.bitwise_or)


def multiply(sources: Sources, shares: Floats, rule: Callable[[int], Walk]) -> Fused:
    """Follow `rule(classes)` through the sources.

    Each source takes part with its share, of shape (sources, rows), and is skipped otherwise.
    Empty `shares` are all 1.
    """
    layout, steps, ends = _plan(rule, sources.layout, focal_columns(sources), shares.size > 0)
    out = sources.room_for(layout)
    lines = max(layout.size, len(ends), int(steps.spans[:, 3].max(initial=0)))
    products = int((steps.spans[:, 1] * steps.spans[:, 3]).sum())

    def work(places: Ints, _: Bools, rows: slice) -> None:
        block, cost = out[:, rows], products + 4 * lines
        sparse_kernels.walk.run(
            block.shape[1], cost, places, shares[:, rows], *steps, ends, lines, block
        )

    sources.run_in_place(work)
    return Fused(layout, out)


@lru_cache(maxsize=16)
def _plan(
    rule: Callable[[int], Walk], common: Layout, focal: Focal, skips: bool
) -> tuple[Layout, Steps, Ints]:
    walk = rule(common.classes)
    steps, states = plan_steps(walk, common.masks.astype(walk.start.dtype), focal, skips=skips)
    masks = walk.finish(states).astype(common.masks.dtype)
    layout = covering(common.classes, masks.tolist())
    return layout, steps, layout.columns(masks)
