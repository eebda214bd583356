"""Boosted trees over the readings of the trusted sensors.

One tree serves all classes: splits are sought on a random sketch of the gradients, and each leaf
takes a Newton step for every class. The trees are complete and stored as heaps.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evifuse.evidence.softmax import softmax
from evifuse.models.fusion import tuning
from evifuse.models.fusion.sensor_batch import SensorBatch
from evifuse.runtime.arrays import Bools, Floats, Ints, Singles
from evifuse.runtime.jit import inlined, kernel, ordered_kernel
from evifuse.runtime.lanes import LANES, load, store
from evifuse.runtime.lazy import cached_property
from evifuse.runtime.shapes import check_shapes

Bins = NDArray[np.uint8]

_DEPTH, _SKETCH = 6, 3
_LEAVES = 2**_DEPTH
# A split's feature is chosen on bins 2^_COARSE times as wide, and only its cut on them all.
_BINS, _COARSE = 256, 3
_TILE = 1088  # So many rows go down the trees together.


@dataclass(frozen=True)
class Trees:
    """A row goes right where its bin exceeds `cut`, or where it is missing and `gaps_right`.

    The bins span `reach` each way. Bin 0 is a sensor whose health is at most `trusted`.
    """

    feature: Ints
    cut: Bins
    gaps_right: Bools
    leaves: Singles
    reach: float = tuning.FEATURE_REACH
    trusted: float = tuning.TRUSTED

    def __post_init__(self) -> None:
        nodes = "trees nodes"
        sizes = check_shapes(
            self, feature=nodes, cut=nodes, gaps_right=nodes, leaves="trees classes nodes"
        )
        if sizes["nodes"] != _LEAVES or self.feature.min() < 0:
            raise ValueError("the trees are not complete")

    @classmethod
    def fit(cls, batch: SensorBatch, y: Ints, prior: Floats, rng: np.random.Generator) -> Self:
        """Each tree takes the next quarter of the rows, which must be in random order."""
        shape, classes = (tuning.TREES, _LEAVES), len(prior)
        splits = np.zeros(shape, np.int64), np.zeros(shape, np.uint8), np.zeros(shape, bool)
        trees = cls(*splits, np.zeros((shape[0], classes, _LEAVES), np.float32))
        bins, start = trees._binned(batch), np.log(prior).astype(np.float32)
        scores = _zero_scores(len(y), classes)
        scores[:, :classes] = start
        width, share = min(tuning.TREE_FEATURES, (len(bins) * 3 + 3) // 4), len(y) // 4
        for t in range(shape[0]):
            part, one = slice(t % 4 * share, (t % 4 + 1) * share), slice(t, t + 1)
            gradient = softmax(scores[part, :classes])
            curvature = gradient * (1 - gradient)
            gradient[np.arange(share), y[part]] -= 1
            axes = np.linalg.qr(rng.normal(size=(classes, min(classes, _SKETCH))))[0]
            sketch = np.zeros((share, _SKETCH + 1), np.float32)
            sketch[:, : axes.shape[1]], sketch[:, -1] = gradient @ axes, curvature.sum(1)
            features = rng.choice(len(bins), width, replace=False)
            leaf = _grow(bins[features, part], sketch, *(own[t] for own in splits))
            trees.feature[t] = features[trees.feature[t]]
            _newton_steps(leaf, gradient.T, curvature.T, tuning.TREE_RATE, trees.leaves[t])
            _add(bins, *(own[one] for own in splits), _by_leaf(trees.leaves[one]), scores)  # type: ignore[call-arg]
        trees.leaves[0] += start[:, None]
        return trees

    def __call__(self, batch: SensorBatch) -> Floats:
        """Class probabilities, shape (classes, rows)."""
        if self.feature.max() >= len(batch.features):
            raise ValueError("the trees split on a feature that does not exist")
        scores = _zero_scores(batch.health.shape[1], classes := self.leaves.shape[1])
        _add(self._binned(batch), self.feature, self.cut, self.gaps_right, self._leaves, scores)
        return softmax(scores[:, :classes]).T

    @cached_property
    def _leaves(self) -> Singles:
        return _by_leaf(self.leaves)

    def _binned(self, batch: SensorBatch) -> Bins:
        bins = np.empty(batch.features.shape, np.uint8)
        _bin(batch.features, batch.health > self.trusted, batch.owner, float(self.reach), bins)
        return bins


def _zero_scores(rows: int, classes: int) -> Singles:
    """With spare columns that fill the last lanes, since storing only some lanes is slow."""
    return np.zeros((rows, classes + -classes % LANES), np.float32)


def _by_leaf(leaves: Singles) -> Singles:
    """Each tree's leaves in one line, with a leaf's classes side by side."""
    lines = np.zeros((len(leaves), leaves[0].size + LANES), np.float32)  # No load meets an end.
    lines[:, :-LANES] = leaves.transpose(0, 2, 1).reshape(len(leaves), -1)
    return lines


@ordered_kernel
def _bin(features: Singles, trusted: Bools, owner: Ints, reach: float, bins: Bins) -> None:
    shift, scale = np.float32(reach), np.float32(_BINS / (2 * reach))
    for j in range(len(features)):
        x, own, out = features[j], trusted[owner[j]], bins[j]
        for r in range(len(own)):
            position = min(max((x[r] + shift) * scale, np.float32(1)), np.float32(_BINS - 1))
            out[r] = np.uint8(np.int32(position)) if own[r] else np.uint8(0)


@ordered_kernel
def _add(
    bins: Bins, feature: Ints, cut: Bins, gaps_right: Bools, leaves: Singles, scores: Singles
) -> None:
    """Add to each row of `scores` the leaves that it reaches, which are laid out `_by_leaf`."""
    rows, classes = len(scores), (leaves.shape[1] - LANES) // _LEAVES
    reached = np.empty((len(feature), _TILE), np.uint8)
    for start in range(0, rows, _TILE):
        count = min(_TILE, rows - start)
        for t in range(len(feature)):
            _descend(bins, start, feature[t], cut[t], gaps_right[t], reached[t, :count])
        for k in range(0, classes, LANES):  # The lanes hold classes, and any spare ones go unused.
            for r in range(count):
                total = load(scores, start + r, k)
                for t in range(len(feature)):
                    total = total + load(leaves, t, (int(reached[t, r]) - _LEAVES) * classes + k)
                store(scores, start + r, k, total)


@inlined
def _descend(
    bins: Bins, start: int, feature: Ints, cut: Bins, gaps_right: Bools, node: Bins
) -> None:
    """Visit every node with all rows, a byte each, which beats following each row's own path.

    A pass takes a node and both its children, and so goes down two levels.
    """
    byte = np.uint8
    node.fill(1)
    for depth in range(0, _DEPTH, 2):
        for n in range(1 << depth, 2 << depth):
            left, right, here, first = 2 * n, 2 * n + 1, byte(n), byte(4 * n)
            x, y, z = feature[n], feature[left], feature[right]
            a = _split(cut, gaps_right, n)
            b, c = _split(cut, gaps_right, left), _split(cut, gaps_right, right)
            for r in range(len(node)):
                at = np.uint64(start + r)
                low, high = _goes_right(bins[y, at], b), byte(2 + _goes_right(bins[z, at], c))
                step = high if _goes_right(bins[x, at], a) else low
                node[r] = byte(first + step) if node[r] == here else node[r]


@inlined
def _split(cut: Bins, gaps_right: Bools, n: int) -> tuple[Any, Any]:
    """A shift that wraps a gap round to the top if it goes right, and the cut after that shift.

    Both are 128 lower still, because only signed bytes compare in one instruction.
    """
    shift = np.uint8(gaps_right[n])
    return np.uint8(shift + 128), np.int8(cut[n] - shift - 128)


@inlined
def _goes_right(value: Any, split: tuple[Any, Any]) -> Any:
    return np.uint8(np.int8(value - split[0]) > split[1])


@kernel
def _grow(bins: Bins, sketch: Singles, feature: Ints, cut: Bins, gaps_right: Bools) -> Ints:
    """Choose the splits level by level, and return each row's leaf."""
    node, best, wide = np.ones(len(sketch), np.int64), np.zeros(_LEAVES), (_BINS >> _COARSE) + 1
    cut.fill(_BINS - 1)
    for depth in range(_DEPTH):
        first = 1 << depth
        sums = np.empty((first * wide, _SKETCH + 1), np.float32)
        for j in range(len(bins)):
            sums.fill(0)
            for r in range(len(node)):
                place = (bins[j, r] + (1 << _COARSE) - 1) >> _COARSE
                _count(sums, (node[r] - first) * wide + place, sketch, r)
            for n in range(first):
                gain = _best_cut(sums[n * wide : (n + 1) * wide])[0]
                if gain > best[first + n]:
                    best[first + n], feature[first + n] = gain, j
        sums = np.zeros((first * _BINS, _SKETCH + 1), np.float32)
        for r in range(len(node)):
            _count(sums, (node[r] - first) * _BINS + bins[feature[node[r]], r], sketch, r)
        for n in range(first):
            if best[first + n] > 0:
                _, cut[first + n], gaps_right[first + n] = _best_cut(
                    sums[n * _BINS : (n + 1) * _BINS]
                )
        for r in range(len(node)):
            at = node[r]
            value = bins[feature[at], r]
            node[r] = 2 * at + ((value > cut[at]) | ((value == 0) & gaps_right[at]))
    node -= _LEAVES
    return node


@inlined
def _count(sums: Singles, cell: int, sketch: Singles, r: int) -> None:
    for i in range(_SKETCH + 1):
        sums[np.uint64(cell), i] += sketch[r, i]


@kernel
def _best_cut(sums: Singles) -> tuple[float, int, bool]:
    """The gain, the cut, and whether gaps go right. A cut lies midway across any empty bins."""
    last = len(sums) - 1
    for b in range(2, last + 1):  # In place: running totals over the bins of present readings.
        for i in range(_SKETCH + 1):
            sums[b, i] += sums[b - 1, i]
    whole, unsplit = sums[last, _SKETCH] + sums[0, _SKETCH], 0.0
    for i in range(_SKETCH):
        unsplit += (sums[last, i] + sums[0, i]) ** 2 / (whole + 1)
    best, best_cut, best_right = unsplit + 1e-3, -1, False
    for b in range(1, last + 1):
        if b > 1 and sums[b, _SKETCH] == sums[b - 1, _SKETCH]:
            continue
        for right in range(2):
            weight = sums[b, _SKETCH] + (1 - right) * sums[0, _SKETCH]
            below = above = 0.0
            for i in range(_SKETCH):
                left = sums[b, i] + (1 - right) * sums[0, i]
                below += left**2
                above += (sums[last, i] + sums[0, i] - left) ** 2
            fit = below / (weight + 1) + above / (whole - weight + 1)
            if fit > best:
                best, best_cut, best_right = fit, b, right == 1
    if best_cut < 0:
        return 0.0, last, False
    end = best_cut
    while end < last and sums[end + 1, _SKETCH] == sums[best_cut, _SKETCH]:
        end += 1
    return best - unsplit, last if end == last else (best_cut + end) // 2, best_right


@kernel
def _newton_steps(
    leaf: Ints, gradient: Floats, curvature: Floats, rate: float, out: Singles
) -> None:
    for k in range(len(gradient)):
        slope, bend = np.zeros(_LEAVES), np.ones(_LEAVES)
        for r in range(len(leaf)):
            slope[leaf[r]] += gradient[k, r]
            bend[leaf[r]] += curvature[k, r]
        for n in range(_LEAVES):
            out[k, n] = -rate * min(max(slope[n] / bend[n], -4.0), 4.0)
