"""Work through a batch in parts, when its rows have too many focal sets among them."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from evifuse.belief.cost import check_size
from evifuse.belief.engines.sources import Fused, Sources
from evifuse.belief.errors import TooLargeError
from evifuse.belief.layout import covering
from evifuse.runtime.arrays import Floats

Result = TypeVar("Result")
_PART_ROWS = 16


def fuse_in_parts(fuse: Callable[..., Fused], sources: Sources, *weights: Floats) -> Fused:
    """`fuse(sources, *weights)`, a few rows at a time if all together are refused."""
    parts, masks = [], set()
    for part in _parts(fuse, sources, weights):
        if part[1].values.shape[1] == sources.rows:
            return part[1]
        parts.append(part)
        masks.update(part[1].layout.masks.tolist())
        check_size(sources.rows, len(masks))
    layout = covering(sources.layout.classes, masks)
    out = np.zeros((sources.rows, layout.size))
    for start, (own, values, _) in parts:
        out[start : start + values.shape[1], layout.columns(own.masks)] = values.T
    return Fused(layout, out.T, np.concatenate([at + fused.conflicting for at, fused in parts]))


def measure_in_parts(measure: Callable[[Sources], Floats], sources: Sources) -> Floats:
    """`measure(sources)`, whose last axis runs over the rows; in parts as `fuse_in_parts`."""
    first, *others = (values for _, values in _parts(measure, sources, ()))
    return np.concatenate([first, *others], axis=-1) if others else first


def _parts(
    work: Callable[..., Result], sources: Sources, tables: tuple[NDArray[Any], ...], first: int = 0
) -> Iterator[tuple[int, Result]]:
    """Each part's first row and result. A batch shares its sets, but its rows may each use few."""
    try:
        result = work(sources, *tables)
    except TooLargeError:
        step = _PART_ROWS if sources.rows > 4 * _PART_ROWS else 1
        if sources.rows < 2 or 2 * _sets(sources.trimmed(slice(step))) > _sets(sources):
            raise
    else:
        yield first, result
        return
    for start in range(0, sources.rows, step):
        rows = slice(start, start + step)
        cut = tuple(table[:, rows] for table in tables)
        yield from _parts(work, sources.trimmed(rows), cut, first + start)


def _sets(sources: Sources) -> int:
    return sum(layout.size for layout, _ in sources.parts)
