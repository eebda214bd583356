"""Rules that start from a weighted mean of the sources."""

import numpy as np

from evifuse.belief.kernels import mixtures
from evifuse.belief.kernels.tiles import (
    KEPT,
    VALUES,
    fill,
    kernel_for,
    load,
    load_kept,
    normalise,
    scratch,
    store,
    tile_width,
    writes,
)
from evifuse.belief.rules.dempster import power
from evifuse.belief.rules.distance import distance_sums
from evifuse.belief.rules.sources import Fused, Sources
from evifuse.runtime.arrays import Bools, Floats

EQUAL = np.ones((0, 0))


def average(sources: Sources, weights: Floats = EQUAL) -> Fused:
    """The mean under weights of shape (sources, rows), renormalised over the sources kept."""
    if not (weights.size or sources.kept.size) and lie_alike(sources):
        return Fused(sources.layout, plain_mean(sources)[0].T)
    out = sources.room_for(sources.layout)
    sources.run(
        lambda values, kept, rows: _average(values, kept, weights[:, None, rows], out[:, rows])
    )
    return Fused(sources.layout, out)


def murphy(sources: Sources, weights: Floats = EQUAL) -> Fused:
    """Dempster's rule on as many copies of the mean as there are sources."""
    mean = average(sources, weights)
    return power(mean.layout, mean.values, sources.kept_counts())


def credibility(sources: Sources) -> Fused:
    """The mean under weights 1 - d_i / sum(d), where d_i is source i's distance to all others.

    A lone source, or identical ones, would give 0 / 0, and get equal weights.
    """
    distances = distance_sums(sources)
    total = distances.sum(axis=0)
    total[total == 0] = 1
    return average(sources, np.subtract(total, distances, out=distances))


def plain_mean(sources: Sources) -> tuple[Floats, int]:
    """The mean, (rows, columns), of sources that `lie_alike`; and whether any is in doubt."""
    out = sources.room_for(sources.layout, by_row=True).T
    cost = sources.count * sources.layout.size
    return out, mixtures.mean.run(sources.rows, cost, sources.places(), out)


def lie_alike(sources: Sources) -> bool:
    """Whether there are sources, all in one layout, with adjacent columns and like rows."""
    strides = 8, sources.parts[0][1].strides[2]
    return sources.count > 0 and all(
        layout is sources.layout and values.strides[1:] == strides
        for layout, values in sources.parts
    )


@kernel_for(VALUES, KEPT, VALUES, writes(2))
def _average(values: Floats, kept: Bools, weights: Floats, out: Floats) -> None:
    sources, columns, rows = values.shape
    width = tile_width(values, columns)
    mean, mass = scratch(columns, width), scratch(columns, width)
    given, weight = scratch(1, width), scratch(1, width)[0]
    for start in range(0, rows, width):
        count = min(width, rows - start)
        fill(mean, count, 0.0, 0.0)
        for source in range(sources):
            load(values, source, start, count, mass)
            load_kept(kept, source, start, count, weight)
            if weights.size:
                load(weights, source, start, count, given)
                for row in range(count):
                    weight[row] *= given[0, row]
            for column in range(columns):
                for row in range(count):
                    term = weight[row] * mass[column, row]
                    mean[column, row] += term if weight[row] > 0 else 0.0
        normalise(mean, count, weight)
        store(mean, start, count, out)
