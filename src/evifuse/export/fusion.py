"""The default model's stages after its sensors, as C."""

from typing import Any

import numpy as np

from evifuse.export.fusion_sensor import sets_of
from evifuse.export.matrices import layer, matrix
from evifuse.export.program import Program
from evifuse.export.registry import exports
from evifuse.models.fusion.events import Events
from evifuse.models.fusion.fuser import Fuser
from evifuse.models.fusion.gate import Gate
from evifuse.models.fusion.mlp import Perceptron
from evifuse.models.fusion.pooling import Pool
from evifuse.models.fusion.stack import Stack
from evifuse.models.fusion.states import States
from evifuse.models.part import SensorPart
from evifuse.runtime.arrays import Bools


@exports("fusion")
def _fusion(program: Program, model: Any) -> str:
    holds = np.zeros([program.sizes[size] for size in ("SENSORS", "CLASSES", "MASSES")], bool)
    for own, sets in zip(holds, map(sets_of, SensorPart.all_of(model)), strict=True):
        own[:, : len(sets)] = sets.T
    fuser = program.pointer("fuser", program.part(model.fuser_, holds=holds))
    return f"fuse_reports({fuser}, masses, health, proba)"


@exports("fusion.fuser")
def _fuser(program: Program, part: Fuser, holds: Bools) -> str:
    program.reserve(GROUPS=len(part.shares), JOINT_STATES=1, STATE_AXES=1, LAYER=1)
    return program.struct("fuser", part, holds=holds)


@exports("fusion.events")
def _events(program: Program, part: Events) -> str:
    least, full = part.witness_ratios
    return program.struct("events", part, least_ratio=least, full_ratio=full)


@exports("fusion.duplicates", "fusion.check", "fusion.vote")
def _as_it_is(program: Program, part: Any) -> str:
    return program.struct(type(part).__name__.lower(), part)


@exports("fusion.pool")
def _pool(program: Program, part: Pool) -> str:
    return program.struct("pool", part, members=len(part.weights))


@exports("fusion.gate")
def _gate(program: Program, part: Gate) -> str:
    program.reserve(CONDITIONS=len(part.weights))
    return program.struct("gate", weights=matrix(program, part.weights))


@exports("fusion.states")
def _states(program: Program, part: States) -> str:
    counts = [len(axes) for axes in part.axes]
    program.reserve(JOINT_STATES=len(part.shares), STATE_AXES=max(counts))
    centres = np.split(part.centres, np.cumsum(counts)[:-1])
    return program.struct(
        "states",
        part,
        axes=[layer(program, axes) for axes in part.axes],
        centres=[matrix(program, own) for own in centres],
    )


@exports("fusion.perceptron")
def _perceptron(program: Program, part: Perceptron) -> str:
    program.reserve(LAYER=max(len(part.first), len(part.second)))
    layers = {name: layer(program, getattr(part, name)) for name in ("first", "second", "last")}
    return program.struct("perceptron", **layers)


@exports("fusion.stack")
def _stack(program: Program, part: Stack) -> str:
    states = [part.states] if part.states else []
    names = ["vote", *["states"] * len(states), *part.members]
    program.reserve(MEMBERS=len(names))
    return program.struct(
        "stack",
        part,
        states=states,
        trained=list(part.members.values()),
        unchecked=[name in part.unchecked for name in names],
    )
