"""Carry masses between a coarse frame and a fine one."""

from collections.abc import Mapping
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from evifuse.belief.container import MassContainer
from evifuse.belief.frame import Frame, set_bits
from evifuse.belief.layout import Layout, mask_array
from evifuse.belief.transfers import plan_regrouping, regroup
from evifuse.runtime.arrays import Floats


def refine(mass: MassContainer, fine: Frame, meanings: Mapping[Any, Any]) -> tuple[Layout, Floats]:
    """Each set becomes the union of what its classes mean."""
    return _carry(mass, _meanings(mass.frame, fine, meanings), len(fine))


def coarsen(
    mass: MassContainer, coarse: Frame, meanings: Mapping[Any, Any]
) -> tuple[Layout, Floats]:
    """Each set becomes the coarse classes whose meaning it meets."""
    images = [0] * len(mass.frame)
    for position, meaning in enumerate(_meanings(coarse, mass.frame, meanings)):
        for bit in set_bits(meaning):
            images[bit] |= 1 << position
    return _carry(mass, images, len(coarse))


def _meanings(coarse: Frame, fine: Frame, meanings: Mapping[Any, Any]) -> list[int]:
    """The mask, in the fine frame, of each coarse class."""
    if not isinstance(meanings, Mapping):
        raise ValueError(f"meanings must be a mapping, not a {type(meanings).__name__}")
    if unknown := [label for label in meanings if label not in coarse]:
        raise ValueError(f"{unknown[0]!r} is not a class of the coarse frame, {coarse!r}")
    masks = [fine.encode(meanings.get(label, label)) for label in coarse]
    if not all(masks):
        raise ValueError(f"{coarse.labels[masks.index(0)]!r} must stand for at least one class")
    if left := fine.decode(fine.encode(fine) & ~reduce(or_, masks)):
        raise ValueError(
            f"no coarse class stands for {left[0]!r}, so even ignorance would rule it out; add it "
            "to each class that the source might call it"
        )
    return masks


def _carry(mass: MassContainer, images: list[int], classes: int) -> tuple[Layout, Floats]:
    layout, values = mass.layout.trim(mass.values)
    if max(layout.classes, classes) < 64:
        masks = np.zeros_like(layout.masks)
        for bit, image in enumerate(images):
            masks |= (layout.masks >> bit & 1) * image
    else:
        unions = [reduce(or_, (images[b] for b in set_bits(m)), 0) for m in layout.masks.tolist()]
        masks = mask_array(unions, classes)
    plan = plan_regrouping(classes, masks)
    return plan.layout, regroup(values, plan)[0]
