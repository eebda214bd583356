"""One sensor of the default model as C."""

from typing import Any

import numpy as np

from evifuse.export import literals
from evifuse.export.matrices import layer, matrix
from evifuse.export.program import Program
from evifuse.export.registry import exports
from evifuse.models.fusion.sensor.calibration import Calibration
from evifuse.models.fusion.sensor.evidence import LearnedEvidence
from evifuse.models.fusion.sensor.extremes import FAULT_CODES, Extremes
from evifuse.models.fusion.sensor.gaps import Mixture
from evifuse.models.fusion.sensor.health import BROKEN, HealthMonitor, Neighbourhoods
from evifuse.models.fusion.sensor.measurements import Measurements
from evifuse.models.fusion.sensor.normal_scores import NormalScores
from evifuse.models.fusion.sensor.readers import Categories, Logits, Probabilities, Silent
from evifuse.models.fusion.sensor.scorer import Scorer
from evifuse.models.part import SensorPart
from evifuse.runtime.arrays import Bools, Floats


@exports("fusion.evidence")
def _evidence(program: Program, part: LearnedEvidence, sensor: SensorPart) -> str:
    program.choices["broken"] = literals.single(BROKEN)
    calibration = program.part(part.calibration, sets=sets_of(sensor))
    return program.part(
        part.reader, sensor=sensor, calibration=program.pointer("calibration", calibration)
    )


def sets_of(sensor: SensorPart) -> Bools:
    """Which classes each of a sensor's masses is for, shape (masses, classes)."""
    mass, _ = sensor.evidence.report(np.zeros((1, len(sensor.columns))), sensor.frame)
    return mass.layout.members


@exports("fusion.calibration")
def _calibration(program: Program, part: Calibration, sets: Bools) -> str:
    classes, known = len(part.known), len(part.shares)
    wanted = [*(np.eye(classes, dtype=bool)[part.known] | ~part.known), np.ones(classes, bool)]
    places = [(sets == own).all(1).argmax() for own in wanted]
    return program.struct("calibration", part, known=known, size=len(sets), places=places)


def _reading(program: Program, kind: str, part: Any, calibration: str, **members: Any) -> str:
    reader = program.pointer(kind, program.struct(kind, part, **members))
    return f"read_{kind}({reader}, {calibration}, x, masses)"


@exports("fusion.silent")
def _silent(program: Program, part: Silent, sensor: SensorPart, calibration: str) -> str:
    return f"calibrate({calibration}, NULL, 0, masses), 0"


@exports("fusion.categories")
def _categories(program: Program, part: Categories, sensor: SensorPart, calibration: str) -> str:
    program.precise |= bool(abs(part.levels).max() >= 2**24)
    return _reading(program, "categories", part, calibration, count=len(part.levels))


@exports("fusion.probabilities", "fusion.logits")
def _class_scores(
    program: Program, part: Probabilities | Logits, sensor: SensorPart, calibration: str
) -> str:
    kind = "logits" if isinstance(part, Logits) else "probabilities"
    return _reading(program, kind, part, calibration, columns=len(sensor.columns))


@exports("fusion.measurements")
def _measurements(program: Program, part: Measurements, sensor: Any, calibration: str) -> str:
    knots, scores = part.normal.knots, part.normal.scores
    rise = np.diff(scores)
    runs = np.divide(np.diff(knots), rise, out=np.full(rise.shape, np.inf), where=rise > 0)
    origin = program.origin(knots[:, (knots.shape[1] - 1) // 3], np.median(runs[:, :3], axis=1))
    typical = part.read(part.extremes.centres, sensor.evidence.calibration.sharpness).logits
    program.reserve(COMPONENTS=len(part.axes))
    return _reading(
        program,
        "measurements",
        part,
        calibration,
        origin=origin,
        normal=program.part(part.normal, origin=origin),
        mixture=[part.mixture] if program.gaps and len(origin) > 1 else None,
        # What the components leave unexplained is a small difference, which rounding would spoil.
        axes=layer(program, part.axes, exact=len(part.axes) < len(origin) < 2 * len(part.axes)),
        monitor=program.part(part.monitor, origin=origin),
        extremes=program.part(part.extremes, origin=origin, logits=typical.T),
    )


@exports("fusion.normal_scores")
def _normal_scores(program: Program, part: NormalScores, origin: Floats) -> str:
    # Python's map skips the rise between knots that single precision cannot tell apart.
    scores = part(part.knots)
    # The ends lie far out, and would coarsen the steps of a packed matrix.
    inner = np.where(part.knots < part.knots[:, -1:], scores, 0)[:, 1:-1]
    return program.struct(
        "normal_scores",
        knots=part.knots - origin[:, None],
        inner=matrix(program, inner),
        lowest=scores[:, 0],
        highest=scores[:, -1],
    )


@exports("fusion.mixture")
def _mixture(program: Program, part: Mixture) -> str:
    shares, rank = part.shares.sum(1), part.loadings.shape[1]
    program.reserve(RANK=rank, TRIANGLE=rank * (rank + 1) // 2, MIXTURE_STATES=len(shares))
    return program.struct(
        "mixture",
        part,
        centres=matrix(program, part.centres),
        classes=matrix(program, part.shares.T / shares, exact=True),
        loadings=matrix(program, part.loadings),
        log_shares=np.log(shares),
    )


@exports("fusion.neighbourhoods")
def _neighbourhoods(program: Program, part: Neighbourhoods) -> str:
    roots = np.sqrt(part.precisions)
    return program.struct(
        "neighbourhoods",
        centres=matrix(program, part.centres),
        sharpness=matrix(program, roots[:, :1] if (roots == roots[:, :1]).all() else roots),
    )


@exports("fusion.health")
def _health(program: Program, part: HealthMonitor, origin: Floats) -> str:
    whitening = layer(program, part.whitening)
    return program.struct(
        "health", part, columns=len(origin), whitening=whitening, mean=part.mean - origin
    )


@exports("fusion.extremes")
def _extremes(program: Program, part: Extremes, origin: Floats, logits: Floats) -> str:
    low, high = (part.bounds - part.origin) * part.scale
    members = {"origin": part.origin - origin, "scale": part.scale, "low": low, "high": high}
    return program.struct(
        "extremes",
        part,
        codes=FAULT_CODES,
        code_count=len(FAULT_CODES),
        foreign=part.foreign_codes @ (1 << np.arange(len(FAULT_CODES))),
        lines=matrix(program, (part.centres - part.origin) * part.scale),
        logits=matrix(program, logits, exact=True),
        # A reach is often a reading from training, which rounding must not put beyond itself.
        reach=part.reach * (1 + 1e-5) + 1e-4,
        **(members if len(part.centres) else dict.fromkeys(members)),
    )


@exports("fusion.scorer")
def _scorer(program: Program, part: Scorer) -> str:
    nodes, width = len(part.hidden), part.hidden.shape[1] - 1
    tail = part.hidden[-width:, :-1]
    linear = width if nodes > width and np.array_equal(tail, np.diag(tail.diagonal())) else 0
    bent, straight = np.vsplit(part.hidden, [nodes - linear])
    program.reserve(SCORER_NODES=nodes)
    return program.struct(
        "scorer",
        hidden=layer(program, bent),
        output=layer(program, part.output, usual=np.maximum(part.hidden[:, -1], 0)),
        direct=layer(program, np.zeros((0, 1)) if part.direct is None else part.direct),
        linear=linear,
        slopes=straight.diagonal(),
        intercepts=straight[:, -1],
    )
