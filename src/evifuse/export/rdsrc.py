"""RDSRC as C."""

from typing import Any

import numpy as np

from evifuse.export.program import Program
from evifuse.export.registry import exports
from evifuse.models.part import SensorPart
from evifuse.models.rdsrc.membership import Memberships


@exports("rdsrc.memberships")
def _memberships(program: Program, part: Memberships, sensor: SensorPart) -> str:
    used = part.weights > 0
    origin = program.origin(
        used * np.median(part.centres, axis=0), np.where(used, part.widths.min(0), 1)
    )
    memberships = program.struct(
        "memberships",
        part,
        columns=len(origin),
        gaussian=part.shape == "gaussian",
        origin=origin,
        centres=np.where(used, part.centres - origin, 0).T,
        widths=np.where(used, part.widths, 1).T,
    )
    return f"memberships_mass({program.pointer('memberships', memberships)}, x, masses)"


@exports("rdsrc")
def _rdsrc(program: Program, model: Any) -> str:
    weights = [part.weights.sum() for part in model.evidence_]
    rdsrc = program.pointer("rdsrc", program.struct("rdsrc", model, weights=weights))
    return f"rdsrc_fuse({rdsrc}, masses, health, proba)"
