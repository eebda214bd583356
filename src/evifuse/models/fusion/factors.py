"""A linear Gaussian model of all sensors, from which a lost sensor drops out exactly.

Sensor s reads  x_s = mean_s(class) + W_s f + noise_s.  The factors f are disturbances that the
sensors share, such as load or temperature, so the healthy sensors cancel them for each other.
Health h scales a sensor's precision P_s. With d_s = x_s - mean_s(class), Woodbury's identity gives

    log likelihood = -1/2 sum h d'Pd + 1/2 b' (I + sum h W'PW)^-1 b,    b = sum h W'Pd
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from evifuse.evidence.softmax import softmax
from evifuse.evidence.statistics import ClassMoments
from evifuse.models.fusion import tuning
from evifuse.models.fusion.layers import as_layer, forward
from evifuse.models.fusion.sensor_batch import SensorBatch
from evifuse.runtime.arrays import Floats, Ints, Singles
from evifuse.runtime.jit import ordered_kernel
from evifuse.runtime.shapes import check_shapes


@dataclass(frozen=True)
class Factors:
    """`linear` stacks mean'P over W'P. Per sensor, `quadratic` holds [mean W]'P[mean W]."""

    linear: Floats
    quadratic: Floats
    log_prior: Floats
    sharpness: float = tuning.FACTOR_SHARPNESS

    def __post_init__(self) -> None:
        check_shapes(
            self, log_prior="classes", linear="terms features", quadratic="terms factors sensors"
        )

    @classmethod
    def fit(cls, batch: SensorBatch, y: Ints, prior: Floats, rng: np.random.Generator) -> Self:
        features = np.where((batch.health > 0)[batch.owner], batch.features, np.nan).astype(float)
        means = ClassMoments.of(features.T, y, len(prior)).centres.T
        residuals = np.nan_to_num(features - means[:, y])
        covariance = residuals @ residuals.T / len(y) + (0.003 + 2 / len(y)) * np.eye(len(means))
        blocks = [slice(*ends) for ends in pairwise(np.cumsum([0, *np.bincount(batch.owner)]))]
        loadings, precisions = _factorise(covariance, blocks, rng)
        terms = np.hstack([means, loadings])
        weighted = _times_blocks(precisions, blocks, terms)
        quadratic = np.zeros((terms.shape[1], loadings.shape[1] + 1, len(blocks)))
        for s, own in enumerate(blocks):
            quadratic[:, :-1, s] = weighted[own].T @ loadings[own]
            quadratic[:, -1, s] = (weighted[own] * terms[own]).sum(0)
        return cls(weighted.T.copy(), quadratic, np.log(prior))

    def __call__(self, batch: SensorBatch) -> Floats:
        """Class probabilities, shape (classes, rows)."""
        terms, width, sensors = self.quadratic.shape
        if terms != len(self.log_prior) + width - 1:
            raise ValueError("the factors do not match the classes")
        weight = (batch.health**2).astype(np.float32)
        linear = forward([as_layer(self.linear)], batch.features * weight[batch.owner])
        quadratic = forward([as_layer(self.quadratic.reshape(-1, sensors))], weight)
        scores = np.empty((len(self.log_prior), weight.shape[1]))
        _log_likelihoods(linear, quadratic.reshape(terms, width, -1), scores)
        return softmax(self.sharpness * scores.T + self.log_prior).T


def _factorise(
    covariance: Floats, blocks: list[slice], rng: np.random.Generator
) -> tuple[Floats, list[Floats]]:
    """Factor analysis by expectation-maximisation, with a full noise covariance for each sensor."""
    count = min(tuning.FACTORS, len(covariance) // 2 + 1)
    basis = np.linalg.qr(covariance @ (covariance @ rng.normal(size=(len(covariance), count))))[0]
    loadings = 0.7 * basis @ np.linalg.cholesky(basis.T @ covariance @ basis)
    precisions = [np.linalg.inv(covariance[own, own]).astype(float) for own in blocks]
    for _ in range(tuning.FACTOR_ROUNDS):
        weighted = _times_blocks(precisions, blocks, loadings)
        doubt = np.linalg.inv(np.eye(count) + loadings.T @ weighted)
        regression = weighted @ doubt
        cross = covariance @ regression
        loadings = cross @ np.linalg.inv(doubt + regression.T @ cross)
        noises = [covariance[own, own] - loadings[own] @ cross[own].T for own in blocks]
        precisions = [np.linalg.inv(own + 1e-3 * np.eye(len(own))) for own in noises]
    return loadings, precisions


def _times_blocks(precisions: list[Floats], blocks: list[slice], matrix: Floats) -> Floats:
    return np.vstack([p @ matrix[own] for p, own in zip(precisions, blocks, strict=True)])


@ordered_kernel
def _log_likelihoods(linear: Singles, quadratic: Singles, out: Floats) -> None:
    """Gaussian elimination on all rows at once, in place in `quadratic`."""
    classes, rows = out.shape
    factors = len(linear) - classes
    for k in range(classes):
        for r in range(rows):
            out[k, r] = linear[k, r] - 0.5 * quadratic[k, factors, r]
        for i in range(factors):
            for r in range(rows):
                quadratic[k, i, r] -= linear[classes + i, r]
    inverse, share = np.empty(rows, np.float32), np.empty(rows, np.float32)
    for i in range(factors):
        pivot = quadratic[classes + i]
        for r in range(rows):
            inverse[r] = np.float32(1) / (pivot[i, r] + np.float32(1))
        for k in range(classes + factors):
            if classes <= k <= classes + i:
                continue
            line = quadratic[k]
            for r in range(rows):
                share[r] = line[i, r] * inverse[r]
            if k < classes:
                for r in range(rows):
                    out[k, r] += 0.5 * share[r] * line[i, r]
            for j in range(i + 1, factors):
                for r in range(rows):
                    line[j, r] -= share[r] * pivot[j, r]
