"""The default model's kernels against naive NumPy in double precision."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from evifuse.models.fusion.layers import as_layer, forward
from evifuse.models.fusion.pooling import Pool
from evifuse.models.fusion.sensor_batch import SensorBatch
from evifuse.models.fusion.states import States
from evifuse.models.fusion.trees import Trees
from evifuse.models.fusion.vote import Vote


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def random_batch(rng, widths, classes, rows):
    """Sensors with so many features each, some of them absent and some in full health."""
    sensors, owner = len(widths), np.repeat(np.arange(len(widths)), widths)
    return SensorBatch(
        rng.uniform(0.005, 1, (sensors, classes, rows)).astype(np.float32),
        np.clip(rng.uniform(-0.3, 1.5, (sensors, rows)), 0, 1),
        rng.normal(0, 2, (len(owner), rows)).astype(np.float32),
        np.zeros((sensors, rows), np.float32),
        owner,
    )


def random_layers(rng, sizes):
    return [
        as_layer(rng.normal(0, a**-0.5, (b, a)), rng.normal(size=b)) for a, b in pairwise(sizes)
    ]


@pytest.mark.parametrize("rows", [0, 1, 7, 256, 257, 700])
@pytest.mark.parametrize(
    "sizes", [(1, 1), (3, 5), (4, 4), (130, 2), (2, 67), (5, 1, 6), (9, 2, 7, 3), (13, 96, 64, 10)]
)
def test_forward_is_matrix_products_with_rectifiers_between(rng, sizes, rows):
    layers, inputs = random_layers(rng, sizes), rng.normal(size=(sizes[0], rows)).astype(np.float32)
    expected = inputs.astype(float)
    for n, layer in enumerate(layers):
        expected = layer[:, :-1] @ (np.maximum(expected, 0) if n else expected) + layer[:, -1:]
    assert_allclose(forward(layers, inputs), expected, atol=2e-5)


def test_forward_gives_a_row_the_same_bits_in_any_batch(rng):
    layers, inputs = random_layers(rng, (11, 9, 3)), rng.normal(size=(11, 300)).astype(np.float32)
    alone = np.hstack([forward(layers, inputs[:, [r]]) for r in range(300)])
    assert_array_equal(forward(layers, inputs), alone)
    assert_array_equal(forward(layers, inputs[:, ::-3]), alone[:, ::-3])


def test_a_huge_row_leaves_no_trace_in_later_rows(rng):
    layers, inputs = random_layers(rng, (3, 6, 2)), rng.normal(size=(3, 600)).astype(np.float32)
    expected = forward(layers, inputs)
    inputs[:, 0] = np.inf
    assert_array_equal(forward(layers, inputs)[:, 1:], expected[:, 1:])


def test_forward_refuses_layers_that_do_not_chain(rng):
    with pytest.raises(ValueError, match="cannot take 4 inputs"):
        forward(random_layers(rng, (3, 4)) * 2, np.zeros((3, 5), np.float32))


def random_trees(rng, count, features, classes):
    shape = (count, 64)
    cut = rng.choice([1, 2, 254, 255, *range(64, 192, 8)], shape).astype(np.uint8)
    leaves = rng.normal(size=(count, classes, 64)).astype(np.float32)
    return Trees(rng.integers(features, size=shape), cut, rng.random(shape) < 0.5, leaves)


def walk(trees, batch):
    """Follow each row down each tree."""
    position = (batch.features.astype(float) + trees.reach) / (2 * trees.reach) * 256
    bins, missing = np.clip(position, 1, 255).astype(int), batch.health <= trees.trusted
    scores = np.zeros(batch.contour.shape[1:])
    for t, r in np.ndindex(len(trees.leaves), bins.shape[1]):
        node = 1
        while node < 64:
            j = trees.feature[t, node]
            gap = missing[batch.owner[j], r]
            node = 2 * node + int(
                trees.gaps_right[t, node] if gap else bins[j, r] > trees.cut[t, node]
            )
        scores[:, r] += trees.leaves[t, :, node - 64]
    return softmax(scores, axis=0)


@pytest.mark.parametrize(("count", "classes", "rows"), [(1, 2, 1), (5, 3, 67), (9, 7, 300)])
def test_trees_follow_each_row_to_its_leaves(rng, count, classes, rows):
    batch, trees = random_batch(rng, [1, 3, 2], classes, rows), random_trees(rng, count, 6, classes)
    assert_allclose(trees(batch), walk(trees, batch), atol=1e-5)


def test_fitted_trees_find_a_threshold_and_a_telling_gap(rng):
    def table(rows):
        batch = random_batch(rng, [1, 1, 2], 3, rows)
        batch.health[0] = 1
        return batch, np.where(batch.health[1] <= 0.5, 2, batch.features[0] > 0.7)

    trees, (batch, y) = Trees.fit(*table(2000), np.full(3, 1 / 3), rng), table(200)
    assert_allclose(trees(batch), walk(trees, batch), atol=1e-5)
    assert np.mean(trees(batch).argmax(0) == y) > 0.98


def test_trees_refuse_a_feature_that_does_not_exist(rng):
    with pytest.raises(ValueError, match="feature that does not exist"):
        random_trees(rng, 3, 4, 2)(random_batch(rng, [1, 2], 2, 5))


def posterior(prior, factors):
    """The prior times the factors of shape (sensors, hypotheses, rows), normalised."""
    return softmax(np.log(prior)[:, None] + np.log(factors).sum(0), axis=0)


def fits_to_others(prior, factors, ratios):
    """Each sensor's likelihood ratio, averaged over what the rest believe."""
    return [
        (posterior(prior, np.delete(factors, s, 0)) * own).sum(0) for s, own in enumerate(ratios)
    ]


@pytest.mark.parametrize(("count", "rows"), [(3, 1), (64, 33), (131, 270)])
@pytest.mark.parametrize(
    ("widths", "coordinates"),
    [([1], [1]), ([1, 2, 5, 6], [1, 2, 3, 4]), ([1] * 60, [1] * 60), ([0, 0, 0], [2, 1, 2])],
    ids=["lone", "mixed", "many", "decision-level"],
)
def test_states_multiply_discounted_likelihoods(rng, widths, coordinates, count, rows):
    batch, shares = random_batch(rng, widths, 3, rows), rng.dirichlet(np.full(count, 3))
    labels = np.sort(np.arange(count) % 3)
    axes = [random_layers(rng, (w or 3, c))[0] for w, c in zip(widths, coordinates, strict=True)]
    centres = [rng.normal(0, 2, (c, count)).astype(np.float32) for c in coordinates]
    states = States(axes, np.vstack(centres), shares.astype(np.float32), labels)

    logs, ratios = np.log(batch.contour.astype(float)), []
    for s, (layer, own) in enumerate(zip(axes, centres, strict=True)):
        given = batch.features[batch.owner == s] if widths[s] else (logs[s] - logs[s].mean(0)) / 2
        points = layer[:, :-1].astype(float) @ given + layer[:, -1:]
        squared = ((points[:, None] - own[:, :, None]) ** 2).sum(0)
        likelihood = (states.tails + squared) ** -(2.0 + len(own) // 2)
        ratios.append(likelihood / (shares @ likelihood))
    trust = states.reliability * batch.health[:, None]
    factors = trust * ratios + 1 - trust

    by_class = (labels == np.arange(3)[:, None]) @ posterior(shares, factors)
    assert_allclose(states(batch), by_class, atol=1e-3)
    assert_allclose(states.judge(batch).fit, fits_to_others(shares, factors, ratios), rtol=5e-3)


@pytest.mark.parametrize("least_mean", [0.0, 1.0], ids=["by shares", "Shafer"])
@pytest.mark.parametrize(("sensors", "classes", "rows"), [(1, 2, 1), (3, 5, 67), (40, 3, 300)])
def test_the_vote_multiplies_discounted_plausibilities(rng, sensors, classes, rows, least_mean):
    batch, shares = random_batch(rng, [0] * sensors, classes, rows), rng.dirichlet([2] * classes)
    weights, prior = rng.uniform(0, 1, sensors), rng.dirichlet([2] * classes)
    vote = Vote(Pool(weights, np.log(prior)), shares, least_mean, least_count=0.0)
    trust = np.minimum(batch.health / vote.full_health, vote.most_trust)[:, None]
    mean = (shares @ batch.contour)[:, None]
    factors = trust * batch.contour + (1 - trust) * (1 if least_mean else mean)
    factors **= weights[:, None, None]
    assert_allclose(vote(batch), posterior(prior, factors), atol=1e-4)
    expected = fits_to_others(prior, factors, batch.contour / mean)
    assert_allclose(vote.judge(batch).fit, expected, rtol=1e-3)


def test_the_last_sensor_of_a_vote_counts_in_full(rng):
    batch, even = random_batch(rng, [0] * 3, 4, 50), np.full(4, 0.25)
    batch = replace(batch, health=np.outer([1.0, 0, 0], np.ones(50)))
    vote = Vote(Pool(np.full(3, 0.4), np.log(even)), even)
    assert_allclose(vote(batch), batch.contour[0] / batch.contour[0].sum(0), atol=0.02)
