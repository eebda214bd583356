"""Class scores from one sensor's measurements, with held-out scores to calibrate them on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.models.folds import Folds
from evifuse.models.fusion import tuning
from evifuse.models.fusion.layers import as_layer, forward
from evifuse.runtime.arrays import Floats, Ints, Singles
from evifuse.runtime.shapes import check_shapes


@dataclass(frozen=True)
class Scorer:
    """A ridge ELM: random rectifiers over the leading components, and a linear output.

    `direct` adds what a wide sensor's weaker components say, straight from its normal scores.
    """

    hidden: Singles
    output: Singles
    direct: Singles | None

    def __post_init__(self) -> None:
        check_shapes(self, hidden="nodes inputs", output="known outputs")

    @classmethod
    def fit(
        cls,
        z: Singles,
        axes: Floats,
        y: Ints,
        state: Ints,
        folds: Folds,
        rng: np.random.Generator,
        rank: int,
    ) -> tuple[Self, Floats]:
        """Fit on normal scores (columns, rows), choosing the penalty on the held-out rows."""
        components = axes.astype(np.float32) @ z
        leading, weak = components[:rank], components[rank:]
        hidden = _draw_layer(leading, state, rng)
        gain = 1 / np.sqrt((weak.var(1).mean() if len(weak) else 0) + 0.02)
        targets = (y == np.arange(y.max() + 1)[:, None]).astype(float)

        def nodes(rows: Ints) -> Floats:
            rectified = np.maximum(forward([hidden], leading[:, rows]), 0)
            return np.vstack([rectified, gain * weak[:, rows], np.ones((1, len(rows)))])

        def sums(rows: Ints) -> Floats:
            """H'H beside H'T. They add over sets of rows."""
            own = nodes(rows)
            return np.hstack([own @ own.T, own @ targets[:, rows].T])

        by_fold = [sums(held) for _, held in folds]
        whole, scores = np.sum(by_fold, axis=0), np.empty((len(tuning.PENALTIES), *targets.shape))
        for part, (train, held) in zip(by_fold, folds, strict=True):
            margin = np.delete(np.arange(len(y)), np.r_[train, held])
            rest = whole - part - sums(margin)
            weights = np.vstack([_ridge(rest, penalty * len(y)) for penalty in tuning.PENALTIES])
            scores[:, :, held] = (weights @ nodes(held)).reshape(*scores.shape[:2], -1)
        best = ((scores - targets) ** 2).sum((1, 2)).argmin()
        weights = _ridge(whole, tuning.PENALTIES[best] * len(y))
        output, of_weak = (
            as_layer(weights[:, : len(hidden)], weights[:, -1]),
            weights[:, len(hidden) : -1],
        )
        direct = as_layer(gain * of_weak @ axes[rank:]) if len(weak) else None
        return cls(hidden, output, direct), scores[best]

    def __call__(self, z: Singles, components: Singles) -> Singles:
        """Scores of shape (known classes, rows)."""
        scores = forward([self.hidden, self.output], components)
        if self.direct is not None:
            scores += forward([self.direct], z)
        return scores


def _ridge(sums: Floats, penalty: float) -> Floats:
    """The ridge solution with a free intercept, shape (classes, nodes)."""
    gram, cross = np.hsplit(sums, [len(sums)])
    penalties = np.r_[np.full(len(gram) - 1, penalty), 1e-6]
    return np.linalg.solve(gram + np.diag(penalties), cross).T.astype(float)


def _draw_layer(components: Singles, state: Ints, rng: np.random.Generator) -> Singles:
    """Rectifiers that bend at training rows, and one for each component that stays linear."""
    width, variances = len(components), components.var(1, dtype=float)
    # Halfway to whitening: weak components get a say without being blown up to the strong ones.
    scale = (variances + 0.02) ** -0.25
    scale /= np.sqrt(variances @ scale**2 + 1e-9)
    count = min(tuning.MOST_NODES, tuning.LEAST_NODES + tuning.NODES_PER_COMPONENT * width)
    slopes = rng.normal(size=(count, width)) * scale * (1.0 if width > 2 else 2.5)
    chance = np.bincount(state)[state] ** -0.7  # Rare states need bends of their own.
    bends = components.T[rng.choice(len(state), count, p=chance / chance.sum())]
    weights = np.vstack([slopes, np.sqrt(width) * np.diag(scale)])
    return as_layer(weights, np.r_[-(slopes * bends).sum(1), np.full(width, 10.0)])
