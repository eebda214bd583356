"""The default model of format 1, in the parts of format 2.

The numbers are those that format 1's code used. What it never learned is left empty: it has one
condition, no events, and no states in the readings' own units.
"""

from functools import partial
from typing import Any

import numpy as np

from evifuse.io.model_files.archive import Arrays
from evifuse.io.model_files.migrations.nodes import (
    Fields,
    Node,
    Rule,
    as_part,
    estimator,
    fields_of,
    get_array,
    part,
    put_array,
)

_MOST_RANK = 64


def _read(fields: Fields, arrays: Arrays, names: str) -> list[Any]:
    return [get_array(fields[name], arrays) for name in names.split()]


def _single(array: Any, arrays: Arrays) -> Node:
    return put_array(np.ascontiguousarray(array, np.float32), arrays)


def _layer(weights: Any, arrays: Arrays) -> Node:
    return _single(np.column_stack([weights, np.zeros(len(weights))]), arrays)


def _health(old: Fields, arrays: Arrays) -> Node:
    whitening, states, mean, usual, span = _read(old, arrays, "whitening states mean usual span")

    def around(centres: Any) -> Node:
        precisions = _single(np.ones_like(centres), arrays)
        return part(
            "fusion.neighbourhoods", centres=_single(centres, arrays), precisions=precisions
        )

    changed = {
        "whitening": _layer(whitening, arrays),
        "states": around(states),
        "raw_states": around(np.empty((0, len(mean)))),
        "usual": put_array(np.r_[usual, 0.0], arrays),
        "span": put_array(np.r_[span, 1.0], arrays),
    }
    shape = {"tolerance": 1.6, "steepness": 4.0, "spread_cap": 3.0, "between_states": 0.0}
    return part("fusion.health", **old | changed | shape, gap_power=0.5)


def _mixture(precision: Any, arrays: Arrays) -> Node:
    """One Gaussian, which fills gaps and has no say in the class."""
    inverses, vectors = np.linalg.eigh(precision)
    variances, width = 1 / inverses, len(inverses)
    rest = variances[_MOST_RANK:].mean() if width > _MOST_RANK else variances[-1] / 2
    loadings = vectors[:, :_MOST_RANK] * np.sqrt(np.maximum(variances[:_MOST_RANK] - rest, 0))
    return part(
        "fusion.mixture",
        centres=put_array(np.zeros((1, width)), arrays),
        shares=put_array(np.ones((1, 1)), arrays),
        loadings=put_array(np.ascontiguousarray(loadings), arrays),
        variance=float(rest),
        signal=put_array(np.zeros(width), arrays),
    )


def _scorer(machine: Fields, arrays: Arrays) -> Node:
    weights, centre, scale = _read(fields_of(machine["layer"]), arrays, "weights centre scale")
    slopes = weights[:-1, :-2] * scale
    hidden = np.column_stack([slopes, weights[:-1, -2] - slopes @ centre])
    output = _single(get_array(machine["output"], arrays), arrays)
    return part("fusion.scorer", hidden=_single(hidden, arrays), output=output, direct=None)


def _measurements(old: Fields, arrays: Arrays) -> Node:
    components, monitor, scorer = fields_of(old["components"]), old["monitor"], old["scorer"]
    precision, axes = _read(components, arrays, "precision axes")
    (count, width), none = axes.shape, put_array(np.empty(0), arrays)
    extremes = part(
        "fusion.extremes",
        origin=fields_of(monitor)["mean"],
        scale=fields_of(monitor)["scale"],
        centres=put_array(np.empty((0, width)), arrays),
        aligned=none,
        reach=none,
        bounds=put_array(np.zeros((2, width)), arrays),
        trusted=0.5,
        aligned_within=1.0,
    )
    return part(
        "fusion.measurements",
        normal=components["normal"],
        mixture=_mixture(precision, arrays),
        axes=_layer(axes, arrays),
        monitor=monitor,
        extremes=extremes,
        scorer=_scorer(fields_of(scorer), arrays) if scorer["part"] == "elm.machine" else scorer,
        feature_scale=(count / width / 2) ** 0.5 if count < width else 0.0,
        feature_reach=3.5,
    )


def _perceptron(old: Fields, arrays: Arrays) -> Node:
    layers = {name: _single(get_array(layer, arrays), arrays) for name, layer in old.items()}
    return part("fusion.perceptron", **layers)


def _trees(old: Fields, arrays: Arrays) -> Node:
    cut, leaves = _read(old, arrays, "cut leaves")
    changed = {
        "cut": put_array(np.minimum(4 * cut + 3, 255).astype(np.uint8), arrays),  # From 64 bins.
        "leaves": _single(leaves.transpose(0, 2, 1), arrays),
    }
    return part("fusion.trees", **old | changed, reach=3.0, trusted=0.5)


def _states(old: Fields, arrays: Arrays) -> Node:
    centres, shares = (_single(own, arrays) for own in _read(old, arrays, "centres shares"))
    axes = [_layer(get_array(own, arrays), arrays) for own in old["axes"]]
    changed = {"axes": axes, "centres": centres, "shares": shares}
    return part("fusion.states", **old | changed, reliability=0.85, tails=4.0)


def _stack(old: Fields, arrays: Arrays) -> Node:
    vote = fields_of(old["vote"])
    classes = len(get_array(vote["prior"], arrays))
    even = put_array(np.full(classes, 1 / classes), arrays)
    discounting = {"least_mean": 1.0, "least_count": 0.0, "full_health": 1.0, "most_trust": 1.0}
    return part(
        "fusion.stack",
        vote=part("fusion.vote", pool=vote["pool"], shares=vote["prior"], **discounting),
        states=old["states"],
        check=part("fusion.check", weights=vote["check"], expected_liars=0.1),
        members=old["sources"],
        gate=part("fusion.gate", weights=put_array(np.zeros((1, 10)), arrays)),
        pools=[old["pool"]],
        prior=even,
        shares=even,
        unchecked={"tuple": ["states", "reports", "readings"]},
        doubt=0.002,
        filled_gain=0.0,
    )


def _record(old: Fields, classes: int, arrays: Arrays) -> Node:
    of_truth, confidence, wrong = _read(old, arrays, "of_truth confidence wrong")
    count, kept = np.cumsum(wrong), np.diff(confidence, append=-1.0) < 0
    errors = (count + np.sqrt(count) + 1) / np.arange(2, len(wrong) + 2)
    return part(
        "fusion.record",
        of_truth=[_single(of_truth, arrays)] * classes,
        confidence=_single(confidence[kept], arrays),
        errors=_single(errors[kept], arrays),
        caution=1.0,
    )


def _classifier(old: Fields, arrays: Arrays) -> Node:
    if "centre_" not in old:
        return estimator("fusion", **old)
    put, stack = partial(put_array, arrays=arrays), old.pop("centre_")
    group = get_array(fields_of(old.pop("twins_"))["voice"], arrays)
    classes, sizes = len(get_array(fields_of(stack)["prior"], arrays)), np.bincount(group)
    events = part(
        "fusion.events",
        possible=put(np.zeros(classes, bool)),
        weights=put(np.ones(len(group))),
        witness_odds=1.0,
        event_odds=1.0,
        doubt_odds=1.0,
        most_trust=0.99,
        witness_ratios={"tuple": [2.0, 10.0]},
    )
    fuser = part(
        "fusion.fuser",
        owner=old.pop("feature_owner_"),
        least_plausibility=0.005,
        events=events,
        duplicates=part("fusion.duplicates", group=put(group), disagreement=0.5, tied_trust=0.25),
        stack=stack,
        shares=put(np.full(len(sizes), 1 / len(sizes))),
        unlike_share=0.15,
        fading=0.25,
    )
    records = fields_of(old.pop("assurance_"))
    thresholds = part(
        "fusion.thresholds",
        records=[
            _record(fields_of(records[key]), classes, arrays) for key in ("trusted", "suspect")
        ],
        record=put(np.arange(2)),
        shares=put(1 / sizes[group] / len(sizes)),
        distrust_edges={"tuple": []},
        absence_edges={"tuple": []},
        beyond_doubt=0.5,
        own_risk=2.0,
    )
    return estimator("fusion", **old, fuser_=fuser, thresholds_=thresholds)


RULES: dict[str, Rule] = {
    "FusionClassifier": _classifier,
    "LearnedEvidence": as_part("fusion.evidence", glitches=0),
    "Calibration": as_part("fusion.calibration"),
    "Measurements": _measurements,
    "Categories": as_part("fusion.categories"),
    "Probabilities": as_part("fusion.probabilities", tolerance=0.05, least=1e-4, gap_power=0.5),
    "Silent": as_part("fusion.silent"),
    "NormalScores": as_part("fusion.normal_scores"),
    "HealthMonitor": _health,
    "UserModel": as_part("fusion.wrapped", least=1e-4, library="polars"),
    "Centre": _stack,
    "Pool": as_part("fusion.pool"),
    "States": _states,
    "Factors": as_part("fusion.factors", sharpness=0.5),
    "Network": _perceptron,
    "Trees": _trees,
}
