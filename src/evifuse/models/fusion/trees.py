"""Boosted trees over the readings of the healthy sensors, trained on simulated faults.

One tree serves all classes: splits are sought on a random sketch of the gradients, and each leaf
takes a Newton step for every class. The trees are complete and stored as heaps.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evifuse.evidence.calibration import softmax
from evifuse.models.fusion.drills import Drills
from evifuse.models.fusion.view import View
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import kernel
from evifuse.runtime.shapes import check_shapes

Bins = NDArray[np.uint8]
Singles = NDArray[np.float32]

_DEPTH, _BINS, _SKETCH = 6, 64, 3
_LEAVES = 2**_DEPTH
_TREES, _RATE, _FEATURES_PER_TREE = 80, 0.25, 24
_REACH = 3.0  # The bins span this many standard deviations each way. Bin 0 is a missing reading.


@dataclass(frozen=True)
class Trees:
    """A row goes right where its bin exceeds `cut`, or where it is missing and `gaps_right`."""

    feature: Ints
    cut: Ints
    gaps_right: Bools
    leaves: Floats

    def __post_init__(self) -> None:
        nodes = "trees nodes"
        sizes = check_shapes(
            self, feature=nodes, cut=nodes, gaps_right=nodes, leaves="trees nodes classes"
        )
        if sizes["nodes"] != _LEAVES or self.feature.min() < 0:
            raise ValueError("the trees are not complete")

    @classmethod
    def fit(cls, drills: Drills, rows: Ints, rng: np.random.Generator) -> Self:
        classes, count = drills.bank.contour.shape[1], min(4 * len(rows), 100_000)
        picked, mix = drills.draw(rows, max(count, 400), rng)
        bins = np.take_along_axis(_binned(drills.bank), mix[drills.bank.owner], 1)
        y, shape = drills.y[picked], (_TREES, _LEAVES)
        feature, cut = np.zeros((2, *shape), np.int64)
        trees = cls(feature, cut, np.zeros(shape, bool), np.zeros((*shape, classes)))
        start = np.log(np.bincount(y, minlength=classes) + 0.5)
        scores = np.tile(start, (len(y), 1))
        width, share = min(_FEATURES_PER_TREE, (len(bins) * 3 + 3) // 4), len(y) // 4
        for t in range(shape[0]):
            part = slice(t % 4 * share, (t % 4 + 1) * share)
            gradient = softmax(scores[part])
            curvature = gradient * (1 - gradient)
            gradient[np.arange(share), y[part]] -= 1
            axes = np.linalg.qr(rng.normal(size=(classes, min(classes, _SKETCH))))[0]
            sketch = np.zeros((share, _SKETCH + 1), np.float32)
            sketch[:, : axes.shape[1]], sketch[:, -1] = gradient @ axes, curvature.sum(1)
            features = rng.choice(len(bins), width, replace=False)
            tree = trees.feature[t], trees.cut[t], trees.gaps_right[t]
            leaf = _grow(bins[features, part], sketch, *tree)
            trees.feature[t] = features[trees.feature[t]]
            _newton_steps(leaf, gradient.T, curvature.T, _RATE, trees.leaves[t])
            one = slice(t, t + 1)
            _add(
                bins,
                trees.feature[one],
                trees.cut[one],
                trees.gaps_right[one],
                trees.leaves[one],
                scores,
            )
        trees.leaves[0] += start
        return trees

    def __call__(self, view: View) -> Floats:
        """Class probabilities, shape (classes, rows)."""
        if self.feature.max() >= len(view.features):
            raise ValueError("the trees split on a feature that does not exist")
        scores = np.zeros((view.health.shape[1], self.leaves.shape[2]))
        _add(_binned(view), self.feature, self.cut, self.gaps_right, self.leaves, scores)
        return softmax(scores).T


def _binned(view: View) -> Bins:
    bins = np.empty(view.features.shape, np.uint8)
    _bin(view.features, view.health, view.owner, bins)
    return bins


@kernel
def _bin(features: Floats, health: Floats, owner: Ints, bins: Bins) -> None:
    for j in range(len(features)):
        own = health[owner[j]]
        for r in range(len(own)):
            position = (features[j, r] + _REACH) * (_BINS / (2 * _REACH))
            bins[j, r] = int(min(max(position, 1.0), _BINS - 1.0)) if own[r] > 0.5 else 0


@kernel
def _add(
    bins: Bins, feature: Ints, cut: Ints, gaps_right: Bools, leaves: Floats, scores: Floats
) -> None:
    # Rows descend together, a level at a time, so that their look-ups overlap.
    node = np.empty(min(len(scores), 512), np.uint64)
    for start in range(0, len(scores), 512):
        rows = min(512, len(scores) - start)
        for t in range(len(feature)):
            node.fill(1)
            for _ in range(_DEPTH):
                for r in range(rows):
                    at = node[r]
                    value = bins[np.uint64(feature[t, at]), np.uint64(start + r)]
                    right = (value > cut[t, at]) | ((value == 0) & gaps_right[t, at])
                    node[r] = at + at + np.uint64(right)
            for r in range(rows):
                leaf, row = node[r] - np.uint64(_LEAVES), np.uint64(start + r)
                for k in range(scores.shape[1]):
                    scores[row, k] += leaves[t, leaf, k]


@kernel
def _grow(bins: Bins, sketch: Singles, feature: Ints, cut: Ints, gaps_right: Bools) -> Ints:
    """Choose the splits level by level, and return each row's leaf."""
    node = np.ones(len(sketch), np.int64)
    best = np.zeros(_LEAVES)
    cut.fill(_BINS)
    for depth in range(_DEPTH):
        first = 1 << depth
        sums = np.empty((first * _BINS, _SKETCH + 1), np.float32)
        for j in range(len(bins)):
            sums.fill(0)
            for r in range(len(node)):
                cell = np.uint64((node[r] - first) * _BINS + bins[j, r])
                for i in range(_SKETCH + 1):
                    sums[cell, i] += sketch[r, i]
            for n in range(first):
                gain, at, right = _best_cut(sums[n * _BINS : (n + 1) * _BINS])
                if gain > best[first + n]:
                    best[first + n], feature[first + n] = gain, j
                    cut[first + n], gaps_right[first + n] = at, right
        for r in range(len(node)):
            at = node[r]
            value = bins[feature[at], r]
            node[r] = 2 * at + ((value > cut[at]) | ((value == 0) & gaps_right[at]))
    node -= _LEAVES
    return node


@kernel
def _best_cut(sums: Singles) -> tuple[float, int, bool]:
    for b in range(2, _BINS):  # In place: running totals over the bins of present readings.
        for i in range(_SKETCH + 1):
            sums[b, i] += sums[b - 1, i]
    whole, unsplit = sums[_BINS - 1, _SKETCH] + sums[0, _SKETCH], 0.0
    for i in range(_SKETCH):
        unsplit += (sums[_BINS - 1, i] + sums[0, i]) ** 2 / (whole + 1)
    best, best_cut, best_right = unsplit + 1e-3, _BINS, False
    for b in range(1, _BINS):
        if b > 1 and sums[b, _SKETCH] == sums[b - 1, _SKETCH]:
            continue
        for right in range(2):
            weight = sums[b, _SKETCH] + (1 - right) * sums[0, _SKETCH]
            below = above = 0.0
            for i in range(_SKETCH):
                left = sums[b, i] + (1 - right) * sums[0, i]
                below += left**2
                above += (sums[_BINS - 1, i] + sums[0, i] - left) ** 2
            fit = below / (weight + 1) + above / (whole - weight + 1)
            if fit > best:
                best, best_cut, best_right = fit, b, right == 1
    return (best - unsplit if best_cut < _BINS else 0.0), best_cut, best_right


@kernel
def _newton_steps(
    leaf: Ints, gradient: Floats, curvature: Floats, rate: float, out: Floats
) -> None:
    for k in range(len(gradient)):
        slope, bend = np.zeros(_LEAVES), np.ones(_LEAVES)
        for r in range(len(leaf)):
            slope[leaf[r]] += gradient[k, r]
            bend[leaf[r]] += curvature[k, r]
        for n in range(_LEAVES):
            out[n, k] = -rate * min(max(slope[n] / bend[n], -4.0), 4.0)
