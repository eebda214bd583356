"""DSET-E on class statistics, and its ELM, as C."""

from typing import Any

import numpy as np

from evifuse.export.matrices import layer, matrix
from evifuse.export.program import Program
from evifuse.export.registry import exports, tag_of
from evifuse.models.dset.distance_masses import DistanceEvidence
from evifuse.models.dset.distances import ToMean
from evifuse.models.elm.machine import HiddenLayer, Machine
from evifuse.models.part import SensorPart
from evifuse.runtime.arrays import Floats

RULES = ("dempster", "yager", "average", "murphy", "credibility", "deng")
ACTIVATIONS = {
    "radbas": "expf(-z * z)",
    "sigmoid": "1 / (1 + expf(-z))",
    "tanh": "tanhf(z)",
    "sine": "sinf(z)",
    "relu": "greater(z, 0)",
    "hardlim": "z >= 0",
    "tribas": "greater(1 - fabsf(z), 0)",
    "rbf": "expf(-greater(z, 0))",
}
_REACH = 1e13  # In spreads.


@exports("dset.evidence")
def _evidence(program: Program, part: DistanceEvidence, sensor: SensorPart) -> str:
    for function in part.functions:
        if not tag_of(function):
            raise ValueError(
                f"the mass function {getattr(function, '__name__', function)!r} is Python, and "
                "cannot be exported; fit with named distances alone"
            )
    means = [function for function in part.functions if isinstance(function, ToMean)]
    origin = spread = np.zeros(len(part.informative))
    if means and len(origin):
        spread = 1 / np.max([_units(function).max(0) for function in means], axis=0)
        # With scale=None, only the means tell how finely a column is read.
        apart = np.ptp(means[0].centres, axis=1)
        finest = np.where(apart > 0, np.minimum(spread, 10 * apart), spread)
        origin = program.origin(np.median(means[0].centres, axis=1), finest)
    program.reserve(DISTANCES=len(means), SOURCES=len(means))
    distances = program.struct(
        "distances",
        part,
        columns=len(origin),
        count=len(means),
        origin=origin,
        reach=np.minimum(_REACH * spread, 1e38),
        functions=[program.part(function, origin=origin) for function in part.functions],
    )
    return f"distances_mass({program.pointer('distances', distances)}, x, masses)"


def _units(part: ToMean) -> Floats:
    """One over each column's unit in each class, shape (classes, columns)."""
    return np.asarray(part.scales.diagonal() if part.scales.shape[1] > 1 else part.scales.sum(1).T)


@exports("dset.to_mean")
def _to_mean(program: Program, part: ToMean, origin: Floats) -> str:
    columns, units, whitening = len(origin), _units(part), None
    if part.scales.shape[1] > 1:
        # Without the units, products of its entries cannot overflow.
        by_class = np.moveaxis(part.scales, 2, 0) / units[:, None]
        whitening = [matrix(program, np.tril(own), exact=True) for own in by_class]
        if program.gaps:
            program.reserve(GAPS=columns, TRIANGLE=columns * (columns + 1) // 2)
    return program.struct(
        "to_mean",
        order=part.order if np.isfinite(part.order) else 0,
        centres=part.centres.T - origin,
        scales=units,
        whitening=whitening,
    )


@exports("elm.layer")
def _layer(program: Program, part: HiddenLayer) -> str:
    """Without the last node, which is constant and becomes the output's bias."""
    program.choices["activation"] = ACTIVATIONS[part.activation]
    program.reserve(MACHINE_NODES=len(part.weights) - 1)
    weights = part.weights[:-1]
    return matrix(program, np.delete(weights, -2, axis=1), weights[:, -2], exact=True)


@exports("elm.machine")
def _machine(program: Program, part: Machine) -> str:
    return program.struct(
        "machine",
        part.layer,
        inputs=len(part.layer.centre),
        hidden=part.layer,
        output=layer(program, part.sharpness * part.output, exact=True),
    )


@exports("dset")
def _dset(program: Program, model: Any) -> str:
    if model.rule not in RULES:
        raise ValueError(
            f"the rule {model.rule!r} cannot be exported; export each node with --sensor, "
            f"or fit with one of {', '.join(RULES)}"
        )
    program.choices["rule"] = model.rule
    stages = {"decision": model.decision_, "gap_decision": model.gap_decision_}
    if model.decision_ is not None and tag_of(model.decision_) != "elm":
        raise ValueError(
            f"the decision stage {type(model.decision_).__name__} is a wrapped estimator, and "
            "cannot be exported; export each node with --sensor, or fit with decision='elm'"
        )
    dset = program.struct(
        "dset",
        useful=[len(part.informative) > 0 for part in model.evidence_],
        **{name: None if stage is None else [stage.machine_] for name, stage in stages.items()},
    )
    return f"dset_fuse({program.pointer('dset', dset)}, masses, health, proba)"
