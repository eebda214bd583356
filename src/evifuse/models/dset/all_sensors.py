"""DSET-E from readings to the fused mass in one pass, a tile of rows at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from evifuse.models.dset.distance_masses import DistanceEvidence
from evifuse.models.dset.distances import TILE, ToMean, to_means
from evifuse.models.dset.supports import Curve, doubts_to_masses, multiply_doubts
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.jit import inlined, kernel

# A model's centres and scales, flat and end to end, then each distance's order and scale terms.
Distances = tuple[Floats, Floats, Floats, Ints]


@dataclass(frozen=True)
class AllSensors:
    """Every sensor's distances to the means, laid end to end.

    `weights` has shape (sensors, functions), and no rows if credibility weighs the functions.
    """

    columns: Ints
    starts: Ints
    distances: Distances
    weights: Floats
    curve: Curve
    classes: int

    @classmethod
    def pack(cls, evidence: Sequence[DistanceEvidence], columns: Sequence[Ints]) -> Self:
        """`columns` are each sensor's informative ones. Every function must be a `ToMean`."""
        every = cast(list[ToMean], [own for part in evidence for own in part.functions])
        count, classes = len(evidence[0].functions), every[0].centres.shape[1]
        shapes = [(len(own), classes) for own in columns for _ in range(count)]
        if [own.centres.shape for own in every] != shapes:
            raise ValueError("the sensors' distances do not match their columns")
        distances = (
            np.concatenate([own.centres for own in every], axis=None),
            np.concatenate([own.by_class for own in every], axis=None),
            np.array([own.order for own in every], float),
            np.array([own.scales.shape[1] for own in every]),
        )
        given = [part.weights for part in evidence if part.weights is not None]
        weights = np.array(given, float).reshape(len(evidence) if given else 0, count)
        starts = np.cumsum([0, *map(len, columns)])
        return cls(np.concatenate(columns), starts, distances, weights, evidence[0].curve, classes)

    def masses(self, X: Floats) -> tuple[Floats, bool]:
        """Dempster's rule over the sensors, shape (rows, classes + 1), and whether it met a gap.

        A row is NaN if its doubts underflow, or if a whitened sensor has a partial gap in it.
        """
        if np.any(self.columns // X.shape[1]):
            raise ValueError("the sensors' columns do not match the readings")
        out = np.empty((self.classes + 1, len(X)))
        X = np.ascontiguousarray(X)
        gaps = _fuse(X, self.columns, self.starts, self.distances, self.weights, self.curve, out)
        return out.T, gaps > 0


@kernel
def _fuse(
    X: Floats,
    columns: Ints,
    starts: Ints,
    packed: Distances,
    given: Floats,
    curve: Curve,
    out: Floats,
) -> int:
    classes, functions, width = len(out) - 1, given.shape[1], max(1, min(len(X), TILE))
    readings, distances = np.zeros((np.diff(starts).max(), width)), np.empty((classes, width))
    values, opinions = np.empty((len(out), width)), np.empty((functions, len(out), width))
    weights, shares, gaps = np.empty((functions, width)), np.empty(functions), 0
    for start in range(0, len(X), width):
        tile = X[start : start + width]
        values.fill(1.0)
        centres, scales, orders, terms = packed
        for sensor in range(len(starts) - 1):
            own = readings[: starts[sensor + 1] - starts[sensor]]
            gaps += _gather(tile, columns[starts[sensor] : starts[sensor + 1]], own)
            first_centre, first_scale, distinct = centres[:classes], scales[:classes], 0
            for f in range(functions):
                at, size = sensor * functions + f, len(own) * classes
                centre, scale = centres[:size], scales[: size * terms[at]]
                centres, scales = centres[len(centre) :], scales[len(scale) :]
                share = given[sensor, f] if len(given) else 1.0
                # On one column every norm is the same, so only another scale can differ.
                if (
                    f
                    and len(own) == 1
                    and _same(centre, first_centre)
                    and _same(scale, first_scale)
                ):
                    shares[0] += share
                    continue
                by_class = scale.reshape(classes, len(own), terms[at])
                to_means(own, centre.reshape(len(own), classes), by_class, orders[at], distances)
                if functions == 1:
                    multiply_doubts(distances, curve, values)
                    continue
                opinions[distinct].fill(1.0)
                multiply_doubts(distances, curve, opinions[distinct])
                doubts_to_masses(opinions[distinct])
                shares[distinct] = share
                distinct += 1
            if functions > 1:
                if len(given):
                    weights.fill(1.0)
                else:
                    _credibility(opinions[:distinct], shares, weights)
                _multiply_mean_doubts(opinions[:distinct], shares, weights, values)
        doubts_to_masses(values)
        for k in range(len(out)):
            masses = out[k, start:]
            for r in range(len(tile)):
                masses[r] = values[k, r]
    return gaps


@inlined
def _gather(X: Floats, columns: Ints, out: Floats) -> int:
    """Copy these columns of `X` to the lines of `out`, and count the gaps."""
    gaps = 0
    for j in range(len(columns)):
        column = np.uint64(columns[j])
        for r in range(len(X)):
            out[j, r] = X[r, column]
        for r in range(len(X)):
            gaps += out[j, r] != out[j, r]
    return gaps


@kernel
def _same(a: Floats, b: Floats) -> bool:
    differing = 0
    for i in range(len(a)):
        differing += a[i] != b[i]
    return differing == 0


@kernel
def _credibility(opinions: Floats, copies: Floats, weights: Floats) -> None:
    """Eq. 22, unnormalised: the sum of all Jousselme distances, less each function's own."""
    functions, classes, rows = len(opinions), opinions.shape[1] - 1, opinions.shape[2]
    if functions == 2:  # The one distance between them cancels out.
        weights[0] = 2.0 - 1.0 / copies[0]
        weights[1] = 2.0 - 1.0 / copies[1]
        return
    shared, squares, total = np.empty(rows), np.empty(rows), np.zeros(rows)
    share = 1.0 / classes
    weights.fill(0.0)
    for f in range(functions):
        for g in range(f):
            a, b, of_f, of_g = opinions[f], opinions[g], copies[f], copies[g]
            for r in range(rows):
                gap = a[classes, r] - b[classes, r]
                shared[r], squares[r] = gap * share, gap * gap * (1.0 - share)
            for k in range(classes):
                for r in range(rows):
                    gap = a[k, r] - b[k, r] + shared[r]
                    squares[r] += gap * gap
            for r in range(rows):
                distance = np.sqrt(0.5 * squares[r])
                weights[f, r] += of_g * distance
                weights[g, r] += of_f * distance
                total[r] += 2.0 * of_f * of_g * distance
    for f in range(functions):
        for r in range(rows):
            weights[f, r] = total[r] - weights[f, r] if total[r] > 0.0 else 1.0


@kernel
def _multiply_mean_doubts(
    opinions: Floats, shares: Floats, weights: Floats, doubts: Floats
) -> None:
    """The weighted mean m of the opinions doubts class i by m(frame) / (m(frame) + m(i))."""
    functions, classes, rows = len(opinions), opinions.shape[1] - 1, opinions.shape[2]
    frame, both = np.zeros(rows), np.empty(rows)
    for f in range(functions):
        share = shares[f]
        for r in range(rows):
            frame[r] += share * weights[f, r] * opinions[f, classes, r]
    for k in range(classes):
        for r in range(rows):
            both[r] = frame[r]
        for f in range(functions):
            share = shares[f]
            for r in range(rows):
                both[r] += share * weights[f, r] * opinions[f, k, r]
        for r in range(rows):
            doubts[k, r] *= frame[r] / both[r]
