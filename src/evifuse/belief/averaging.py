"""Rules that start from a weighted mean of the sources."""

import numpy as np

from evifuse.belief.dempster import power
from evifuse.belief.distance import distance_sums
from evifuse.belief.sources import Fused, Sources
from evifuse.belief.tiles import (
    KEPT,
    VALUES,
    fill,
    kernel_for,
    load,
    normalise,
    reads,
    store,
    tile_width,
    writes,
)
from evifuse.runtime.arrays import Bools, Floats

EQUAL = np.ones((0, 0))


def average(sources: Sources, weights: Floats = EQUAL) -> Fused:
    """The mean under weights of shape (sources, rows), renormalised over the sources kept."""
    out = np.empty((sources.layout.size, sources.rows))
    sources.run(lambda values, kept, rows: _average(values, kept, weights[:, rows], out[:, rows]))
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


@kernel_for(VALUES, KEPT, reads(2), writes(2))
def _average(values: Floats, kept: Bools, weights: Floats, out: Floats) -> None:
    sources, columns, rows = values.shape
    width = tile_width(columns, rows)
    mean, mass = np.empty((columns, width)), np.empty((columns, width))
    weight = np.empty((1, width))
    for start in range(0, rows, width):
        count = min(width, rows - start)
        fill(mean, count, 0.0, 0.0)
        for source in range(sources):
            load(values[source], start, count, mass)
            if weights.size:
                load(weights[source : source + 1], start, count, weight)
            else:
                fill(weight, count, 1.0, 1.0)
            if kept.size:
                for row in range(count):
                    weight[0, row] *= kept[source, start + row]
            for column in range(columns):
                for row in range(count):
                    term = weight[0, row] * mass[column, row]
                    mean[column, row] += term if weight[0, row] > 0 else 0.0
        normalise(mean, count, weight[0])
        store(mean, start, count, out)
