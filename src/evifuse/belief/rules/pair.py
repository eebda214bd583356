"""Dempster's rule on two single masses, where setting up a batch would cost more than the rule."""

from functools import lru_cache

import numpy as np

from evifuse.belief.layout import Layout, union
from evifuse.belief.mass import Mass
from evifuse.belief.rules.plans import intersections
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.jit import kernel

_MAX_PAIRS = 2**12
_SMALLEST_PRODUCT = 2.0**-1000


def dempster_pair(a: object, b: object) -> Mass | None:
    """Combine two small single masses; None leaves all else, errors too, to the general path."""
    if type(a) is not Mass or type(b) is not Mass or a.shape or b.shape:
        return None
    if (a.frame is not b.frame and a.frame != b.frame) or not (plan := _plan(a.layout, b.layout)):
        return None
    layout, products = plan
    out = np.zeros(layout.size)
    return Mass(a.frame, layout, out) if _combine(a.values, b.values, products, out) else None


@lru_cache(maxsize=256)
def _plan(left: Layout, right: Layout) -> tuple[Layout, Ints] | None:
    """The result's layout, and a line (left, right, target) of columns for each product."""
    if left.size * right.size > _MAX_PAIRS:
        return None
    plan = intersections(left, right, keep_empty=False)
    layout = both if (both := union([left, right])).kind == "dense" else plan.layout
    rights = np.arange(right.size).repeat(np.diff(plan.starts))
    return layout, np.stack([plan.left, rights, layout.columns(plan.layout.masks[plan.target])], 1)


@kernel
def _combine(a: Floats, b: Floats, products: Ints, out: Floats) -> bool:
    """False in total conflict, or if a product came near to underflow."""
    for pair in range(len(products)):
        left, right = a[products[pair, 0]], b[products[pair, 1]]
        if left * right < _SMALLEST_PRODUCT and left > 0 and right > 0:
            return False
        out[products[pair, 2]] += left * right
    total = 0.0
    for column in range(len(out)):
        total += out[column]
    for column in range(len(out)):
        out[column] /= total
    return total > 0
