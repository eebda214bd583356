"""Where the product of each pair of focal sets goes, worked out once per pair of layouts."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from evifuse.belief.layout import Layout, covering, singletons
from evifuse.runtime.arrays import Ints

_MAX_CACHED_PAIRS = 2**16


class Plan(NamedTuple):
    """Pairs of columns, grouped by the right one.

    For p from `starts[j]` up to `starts[j + 1]`, left column `left[p]` times right column j is
    added to column `target[p]` of `layout`.
    """

    layout: Layout
    starts: Ints
    left: Ints
    target: Ints


def intersections(left: Layout, right: Layout, *, keep_empty: bool) -> Plan:
    """Send each pair to its intersection; pairs that clash are dropped unless `keep_empty`."""
    if _is_linear(left, right, keep_empty):
        return _singleton_intersections(left.classes)
    pairs = left.size * right.size
    build = _intersections if pairs <= _MAX_CACHED_PAIRS else _intersections.__wrapped__
    return build(left, right, keep_empty)


def count_pairs(left: Layout, right: Layout, *, keep_empty: bool) -> int:
    """About how many pairs `intersections` would list."""
    return 3 * left.size if _is_linear(left, right, keep_empty) else left.size * right.size


def _is_linear(left: Layout, right: Layout, keep_empty: bool) -> bool:
    return left.kind == right.kind == "singletons" and not keep_empty


@lru_cache(maxsize=256)
def _intersections(left: Layout, right: Layout, keep_empty: bool) -> Plan:
    meets = right.masks[:, None] & left.masks
    wanted = (meets != 0) | keep_empty
    targets = meets[wanted]
    layout = covering(
        left.classes, targets.tolist() if targets.dtype == object else np.unique(targets).tolist()
    )
    starts = np.concatenate([[0], wanted.sum(axis=1).cumsum()])
    return Plan(layout, starts, np.flatnonzero(wanted) % left.size, layout.columns(targets))


@cache
def _singleton_intersections(classes: int) -> Plan:
    """A class meets itself and the frame, and the frame meets everything: O(classes) pairs."""
    columns = np.arange(classes + 1)
    with_frame = np.stack([columns[:-1], np.full(classes, classes)], axis=1).ravel()
    return Plan(
        singletons(classes),
        starts=np.append(2 * columns, 3 * classes + 1),
        left=np.concatenate([with_frame, columns]),
        target=np.concatenate([columns[:-1].repeat(2), columns]),
    )
