"""Timeline models as C: one sample at a time, into fixed buffers."""

from dataclasses import replace
from typing import Any

import numpy as np

from evifuse.export.program import Program
from evifuse.export.registry import exports
from evifuse.models.fusion.classifier import FusionClassifier
from evifuse.models.fusion.sensor.health import BROKEN
from evifuse.models.part import SensorPart
from evifuse.models.timeline.columns import RECORDING
from evifuse.models.timeline.filter import Filter
from evifuse.models.timeline.node_part import SYMPTOMS, TimelinePart
from evifuse.models.timeline.stages import USABLE
from evifuse.models.timeline.trust import RECOVERY, Trust
from evifuse.runtime.arrays import Floats
from evifuse.signals import features
from evifuse.signals.limits import ROUGH, Limits
from evifuse.signals.schedule import EDGE
from evifuse.signals.summaries import OLDEST
from evifuse.signals.windows import SLACK, Windows

TEMPLATES = "timeline.h", "timeline.c", "timeline_main.c"
_FOR_EVER = 2**62
# The statistics that the C keeps sums for over the long window.
_LONG = features.MEAN, features.SPREAD, features.SLOPE, features.RISE, features.CHANGES
_LEAST_MOVE, _MOST_MOVE = 1e-11, 1e9  # Of a channel, for single precision to hold its cube.


def over_features(part: TimelinePart) -> SensorPart:
    """The sensor's evidence as a row-by-row part, whose columns are the features."""
    names = [str(j) for j in range(len(part.windows.features))]
    return replace(part.part, columns=names, levels=None, missing_values={}, units={})


def over_time(program: Program, parts: list[TimelinePart], stages: Any = None) -> dict[str, Any]:
    """Add one node's stages over time, or all the `stages`, and return the templates' context."""
    own = parts[0] if stages is None else stages
    states = [len(part.part.levels or ()) for part in parts for _ in part.part.columns]
    context = {
        "windows": program.pointer("windows", program.part(own.windows, states=states)),
        "limits": program.pointer("limits", own.limits),
        "result": "report",
        "statistics": features.STATISTICS,
        "symptoms": SYMPTOMS,
        "clock": parts[0].clock,
    }
    if stages is None:
        return context
    return context | {
        "trust": program.pointer("trust", stages.trust),
        "filter": program.pointer("filter", stages.filter),
        "result": "decision",
        "recording": stages.columns.layout.get(RECORDING, RECORDING),
        "judges_events": isinstance(stages.classifier, FusionClassifier),
        "usable": USABLE,
        "broken": BROKEN,
    }


def state_bytes(program: Program, node: bool) -> int:
    """The size of the state in `timeline.h`."""
    size, reading = program.sizes, 8 if program.precise else 4
    rings = size["LEVELS"] * (reading + 16) + size["SHAPES"] * (2 * reading + 8 + 4 * size["BANDS"])
    channel = 16 + 2 * reading + 8 * size["BANDS"] + rings
    later = 0 if node else 32 + 12 * size["SENSORS"] + 4 * size["CLASSES"]
    return 48 + 8 * size["SENSORS"] + size["CHANNELS"] * (channel + -channel % 8) + later


@exports("timeline.windows")
def _windows(program: Program, windows: Windows, states: list[int]) -> str:
    step, own = round(windows.step * 1e6), windows.channels
    if abs(step - windows.step * 1e6) > 1e-9 * step:
        raise ValueError(
            f"the C counts whole microseconds, but the step is {windows.step!r} s; "
            f"refit with --step {max(step, 1) / 1e6:g}"
        )
    _, scale, statistic = windows.features.T
    if features.LAG in statistic or not np.isin(statistic[scale == 2], _LONG).all():
        raise ValueError("the windows have a statistic that the C does not keep; refit the model")
    program.reserve(
        CHANNELS=len(own.sensor),
        FEATURES=len(statistic),
        STATISTICS=len(features.STATISTICS),
        BANDS=features.BANDS,
        SHAPES=windows.widths[1] + 1,
        LEVELS=windows.widths[2] + 1,
    )
    schedule = program.struct(
        "schedule",
        windows,
        step=step,
        edge=int(step * EDGE),
        most_late=_microseconds(windows.lengths[-1] + SLACK),
    )
    channels = [
        program.struct(
            "channel",
            **dict(zip("xyz", own.columns[c], strict=True)),
            patience=_microseconds(own.patience[c]),
            rest=own.rest[c],
            sensor=own.sensor[c],
            states=states[own.columns[c, 0]],
            level=np.nan_to_num(own.levels[c]),
            is_state=own.is_state[c],
            is_event=own.is_event[c],
            filters=own.filters[c] if own.has_spectrum[c] else None,
        )
        for c in range(len(own.sensor))
    ]
    return program.struct(
        "windows",
        windows,
        schedule=schedule,
        seconds=windows.step,
        oldest=OLDEST,
        channels=channels,
        stillness=_microseconds(own.stillness),
    )


@exports("timeline.limits")
def _limits(program: Program, limits: Limits) -> str:
    moves = limits.high[(limits.tests == ROUGH) & (limits.high > 0)]
    if len(odd := moves[(moves < _LEAST_MOVE) | (moves > _MOST_MOVE)]):
        raise ValueError(
            f"a column moves by about {odd[0]:.0e} between readings, which single precision cannot "
            "follow; fit on readings in a larger or smaller unit"
        )
    high = np.minimum(limits.high, np.finfo(np.float32).max)
    return program.struct("limits", limits, count=len(high), high=high)


@exports("timeline.trust")
def _trust(program: Program, trust: Trust) -> str:
    return program.struct("trust", trust, recovery=RECOVERY)


@exports("timeline.filter")
def _filter(program: Program, smoother: Filter) -> str:
    return program.struct("filter", smoother)


def _microseconds(seconds: Floats | float) -> Any:
    return np.minimum(np.multiply(seconds, 1e6), _FOR_EVER).astype(np.int64)
