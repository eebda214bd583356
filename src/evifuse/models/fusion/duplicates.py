"""Like sensors check each other, and then count as one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.models.fusion import tuning
from evifuse.models.fusion.sensor_batch import SensorBatch
from evifuse.models.sampling import row_keys, sample_rows
from evifuse.runtime.arrays import Bools, Floats, Ints, Singles
from evifuse.runtime.shapes import check_shapes


@dataclass(frozen=True)
class Duplicates:
    """`group[s]` numbers the group of sensor s, in the order of their first sensors."""

    group: Ints
    disagreement: float = tuning.DISAGREEMENT
    tied_trust: float = tuning.TIED_TRUST

    def __post_init__(self) -> None:
        check_shapes(self, group="sensors")

    @classmethod
    def find(
        cls, readings: list[Floats], features: list[Singles], present: Floats, y: Ints
    ) -> Self:
        """Duplicates have like readings but for their unit, or else like features.

        Each sensor's readings are (rows, columns) and its features (features, rows).
        """
        rows = sample_rows(y, row_keys(0, 0, len(y)), np.bincount(y), 1000)
        gappy: list[Floats] = [
            np.where(own[rows] > 0, f[:, rows], np.nan)
            for f, own in zip(features, present, strict=True)
        ]
        forms, y = ([own[rows].T for own in readings], gappy), y[rows]
        # The first column rules out most pairs, for all sensors at once.
        firsts = [np.array([own[0] for own in form]) for form in forms]
        leader = np.arange(len(features))
        for likeness in (tuning.LIKENESS, tuning.LIKENESS * tuning.JOINING):
            for s in np.flatnonzero(np.bincount(leader, minlength=len(leader)) == 1):
                sizes = np.bincount(leader, minlength=len(leader))
                open_ = np.flatnonzero(sizes[:s] if likeness == tuning.LIKENESS else sizes > 1)
                near = np.any([_gap(own[open_], own[s]) <= likeness**2 for own in firsts], axis=0)
                for t in open_[near]:
                    if _aligned(gappy[s], gappy[t]) and any(
                        _alike(form[s], form[t], y, likeness) for form in forms
                    ):
                        leader[s] = t
                        break
        first = np.unique(leader, return_index=True, return_inverse=True)[1:]
        return cls(first[0].argsort().argsort()[first[1]])

    def merge(self, batch: SensorBatch) -> tuple[SensorBatch, Floats]:
        """Each group's average by health, and each sensor's health after its group's check."""
        if len(self.group) != len(batch.health):
            raise ValueError(f"expected {len(self.group)} sensors, got {len(batch.health)}")
        if self.group.max() + 1 == len(self.group):
            return batch, batch.health
        checked, parts = batch.health.copy(), []
        for g in range(self.group.max() + 1):
            members = np.flatnonzero(self.group == g)
            features = np.array([batch.features[batch.owner == s] for s in members])
            if len(members) > 1:
                checked[members] *= self._trust(batch.contour[members], features, checked[members])
            weights = checked[members] + 1e-30
            weights /= weights.sum(0)
            own = (batch.contour[members], features, batch.filled[members, None])
            means = [np.einsum("sr,sjr->jr", weights, part).astype(np.float32) for part in own]
            parts.append((*means, checked[members].max(0)))
        contour, merged, filled, health = zip(*parts, strict=True)
        owner = np.repeat(np.arange(len(merged)), [len(own) for own in merged])
        joined = np.concatenate(merged), np.concatenate(filled)
        return SensorBatch(np.array(contour), np.array(health), *joined, owner), checked

    def _trust(self, contour: Singles, features: Singles, health: Floats) -> Floats:
        """By each member's lead: the health that agrees with it, less the health that does not."""
        scaled, lead = contour / contour.max(1, keepdims=True), np.empty_like(health)
        for s in range(len(health)):
            apart = abs(scaled - scaled[s]).max(1).astype(float)
            if features.size:
                apart = np.maximum(apart, np.sqrt(((features - features[s]) ** 2).mean(1, float)))
            agrees = np.clip(2 - 2 * apart / self.disagreement + 0.5, 0, 1)
            lead[s] = ((2 * agrees - 1) * health).sum(0)
        trust: Floats = np.clip(self.tied_trust + lead / (health.max(0) + 1e-30), 1e-3, 1)
        return trust


def _standardised(a: Floats, b: Floats) -> tuple[Floats, Floats, Bools]:
    """Each row of `a` and `b` in its own standard units over the cells that both have, else 0."""
    both = (a == a) & (b == b)
    count = np.maximum(both.sum(-1, keepdims=True), 1)

    def scaled(x: Floats) -> Floats:
        x = np.where(both, x - np.where(both, x, 0).sum(-1, keepdims=True) / count, 0)
        return np.asarray(x / np.sqrt((x**2).sum(-1, keepdims=True) / count + 1e-200))

    return scaled(a.astype(float)), scaled(b.astype(float)), both


def _gap(a: Floats, b: Floats) -> Floats:
    """The mean squared difference between each row of `a` and `b`, in standard units."""
    a, b, both = _standardised(a, b)
    return np.asarray(((a - b) ** 2).sum(-1) / np.maximum(both.sum(-1), 1))


def _aligned(a: Floats, b: Floats) -> bool:
    """Whether features mean the same, so that they can be averaged. Components may change sign."""
    return a.shape == b.shape and bool(_gap(a, b).mean() < 0.5)


def _alike(a: Floats, b: Floats, y: Ints, likeness: float) -> bool:
    """Whether two sensors vary and nearly agree, and their difference says nothing of the class."""
    if a.shape != b.shape:
        return False
    a, b, both = _standardised(a, b)
    shared = both.any(0)
    if shared.sum() < tuning.LEAST_SHARED_ROWS or not a.any():
        return False
    difference, y = (a - b)[:, shared], y[shared]
    scatter = (difference**2).mean()
    between = sum((y == k).mean() * (difference[:, y == k].mean(1) ** 2).mean() for k in set(y))
    return bool(
        scatter < likeness**2 and between <= (0.1 + 2 * len(set(y)) / len(y)) * scatter + 1e-12
    )
