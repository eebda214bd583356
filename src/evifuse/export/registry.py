"""What becomes of each part that a model file can hold, by its tag in the schema."""

from collections.abc import Callable
from typing import Any, TypeVar

from evifuse.io.model_files.schema import estimator_tag, part_tag

Exporter = Callable[..., str]
Function = TypeVar("Function", bound=Exporter)

EXPORTERS: dict[str, Exporter] = {}

_REFIT = "fit the default model with --decision-level, RDSRC or DSET-E"
_JOINT = (
    "a joint model cannot be exported, because its members need every sensor's readings; "
    "fit with --decision-level (joint=False)"
)
REFUSED = {
    "fusion.trees": _JOINT,
    "fusion.factors": _JOINT,
    "timeline.movement": _JOINT,
    "fusion.wrapped": "a wrapped estimator cannot be exported; fit without it in `evidence`",
    "dset.to_nearest": (
        "DSET-E with n_neighbors cannot be exported, because it stores the training rows; "
        "fit it without n_neighbors"
    ),
    "elm": f"ELMClassifier cannot be exported alone; {_REFIT}",
    "selector": f"APDISelector cannot be exported, because it is no classifier; {_REFIT}",
    "windows": "TrailingWindows cannot be exported alone; fit a timeline model",
    **dict.fromkeys(
        ["eknn", "eknn.evidence"],
        "the evidential k-NN cannot be exported, because it stores the training rows; " + _REFIT,
    ),
}

# Statistics serve further training, and thresholds serve sets and abstention at a chosen rate.
NOT_NEEDED = {
    "statistics.moments",
    "statistics.scatter",
    "elm.sums",
    "dset.statistics",
    "dset.sensor_statistics",
    "fusion.thresholds",
    "fusion.record",
}
# These only hold other parts, or numbers that their holder's exporter writes.
HOLDERS = {
    "sensor_part",
    "timeline",
    "timeline.stages",
    "timeline.columns",
    "timeline.sensor_part",
    "timeline.habits",
}


def exports(*tags: str) -> Callable[[Function], Function]:
    """Register `function(program, part, **context)` as the exporter of the parts with these tags.

    It returns a struct's initialiser. That of a sensor's evidence returns instead a call that reads
    `x`, fills `masses` and gives the health. That of an estimator returns a call that takes
    `masses` and `health`, fills `proba`, and says whether the readings are unlike every class.
    """

    def register(function: Function) -> Function:
        EXPORTERS.update(dict.fromkeys(tags, function))
        return function

    return register


def tag_of(part: Any) -> str | None:
    return part_tag(part) or estimator_tag(part)


def exporter_of(part: Any) -> Exporter:
    if (tag := tag_of(part)) in EXPORTERS:
        return EXPORTERS[tag]
    raise ValueError(refusal(part))


def refusal(part: Any) -> str:
    return REFUSED.get(tag_of(part) or "", f"{type(part).__name__} cannot be exported; {_REFIT}")
