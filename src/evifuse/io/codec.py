"""A model as JSON plus arrays. Decoding builds only the classes listed here."""

import math
from dataclasses import fields, is_dataclass
from datetime import date, datetime
from typing import Any

import numpy as np

import evifuse
from evifuse.belief import Frame
from evifuse.evidence.distance_masses import AllStatistics, DistanceEvidence, SensorStatistics
from evifuse.evidence.distances import NearestRows, ToMean
from evifuse.evidence.elm import HiddenLayer, Machine, RidgeSums
from evifuse.evidence.health import HealthMonitor
from evifuse.evidence.learned import LearnedEvidence
from evifuse.evidence.likelihoods import Calibration
from evifuse.evidence.membership import Memberships
from evifuse.evidence.neighbours import NeighbourEvidence
from evifuse.evidence.normal_scores import NormalScores
from evifuse.evidence.readers import Categories, Components, Measurements, Probabilities, Silent
from evifuse.evidence.scorers import UserModel
from evifuse.evidence.statistics import ClassMoments, ClassScatter
from evifuse.io import foreign
from evifuse.models.fusion.assurance import Assurance, Record
from evifuse.models.fusion.centre import Centre
from evifuse.models.fusion.factors import Factors
from evifuse.models.fusion.network import Network
from evifuse.models.fusion.pooling import Pool
from evifuse.models.fusion.states import States
from evifuse.models.fusion.trees import Trees
from evifuse.models.fusion.view import Twins
from evifuse.models.fusion.vote import Vote
from evifuse.models.part import SensorPart

Arrays = dict[str, Any]

# These names, and the names of the classes' fields, are part of the file format.
ESTIMATORS = (
    "APDISelector",
    "DSETClassifier",
    "ELMClassifier",
    "EvidentialKNNClassifier",
    "FusionClassifier",
    "RDSRCClassifier",
)
PARTS: dict[str, Any] = {
    cls.__name__: cls
    for cls in (
        DistanceEvidence,
        HiddenLayer,
        Machine,
        Memberships,
        NearestRows,
        NeighbourEvidence,
        ToMean,
        HealthMonitor,
        LearnedEvidence,
        Calibration,
        NormalScores,
        Categories,
        Components,
        Measurements,
        Probabilities,
        SensorPart,
        AllStatistics,
        SensorStatistics,
        RidgeSums,
        ClassMoments,
        ClassScatter,
        Silent,
        UserModel,
        Assurance,
        Record,
        Centre,
        Factors,
        Network,
        Pool,
        States,
        Trees,
        Twins,
        Vote,
    )
}


def is_estimator(value: object) -> bool:
    """Whether this is one of our own estimators, and no subclass. Each is imported when needed."""
    kind = type(value)
    return kind.__name__ in ESTIMATORS and getattr(evifuse, kind.__name__) is kind


def encode(value: Any, arrays: Arrays, place: str = "model") -> Any:
    """Return `value` as JSON data, adding its arrays to `arrays`. `place` names it in errors."""

    def each(items: Any) -> list[Any]:
        return [encode(item, arrays, f"{place}[{at}]") for at, item in enumerate(items)]

    def named(items: dict[str, Any]) -> dict[str, Any]:
        return {name: encode(item, arrays, f"{place}.{name}") for name, item in items.items()}

    kind = type(value).__name__
    match value:
        case np.generic():
            return encode(value.item(), arrays, place)
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case list() | range() | set():
            return each(value)
        case tuple():
            return {"tuple": each(value)}
        case dict():
            items = [
                [encode(k, arrays, place), encode(v, arrays, f"{place}[{k!r}]")]
                for k, v in value.items()
            ]
            return {"dict": items}
        case datetime():
            return {"datetime": value.isoformat()}
        case date():
            return {"date": value.isoformat()}
        case Frame():
            return {"frame": each(value)}
        case np.random.RandomState() | np.random.Generator():
            return None  # A generator's state matters only to the fit that is already done.
        case np.ndarray() if value.dtype == object:
            return {"objects": each(value)}
        case np.ndarray():
            arrays[name := f"a{len(arrays)}"] = value
            return {"array": name}
        case _ if PARTS.get(kind) is type(value) and is_dataclass(value):
            state = {field.name: getattr(value, field.name) for field in fields(value)}
            return {"part": kind, "fields": named(state)}
        case _ if is_estimator(value):
            learned = {name: item for name, item in vars(value).items() if _is_learned(name)}
            settings = named(value.get_params(deep=False))
            return {"estimator": kind, "settings": settings, "learned": named(learned)}
        case _ if hasattr(value, "get_params"):
            name = f"{foreign.PREFIX}{len(arrays)}"
            arrays[name] = foreign.pack(value, place)
            return {"skops": name}
        case _ if hasattr(value, "tolist"):  # A pandas index of column names, say.
            return each(value.tolist())
    noun = f"the callable {getattr(value, '__name__', kind)!r}" if callable(value) else f"a {kind}"
    raise ValueError(f"cannot save {place}: it is {noun}, and a model file holds only data")


def decode(data: Any, arrays: Arrays) -> Any:
    """The inverse of `encode`."""

    def named(items: dict[str, Any]) -> dict[str, Any]:
        return {name: decode(item, arrays) for name, item in items.items()}

    match data:
        case None | bool() | int() | float() | str():
            return data
        case list():
            return [decode(item, arrays) for item in data]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(decode(items, arrays))
        case {"dict": list(items)}:
            return dict(decode(items, arrays))
        case {"datetime": str(text)}:
            return datetime.fromisoformat(text)
        case {"date": str(text)}:
            return date.fromisoformat(text)
        case {"frame": list(items)}:
            return Frame(decode(items, arrays))
        case {"objects": list(items)}:
            return np.fromiter(decode(items, arrays), object)
        case {"array": str(name)} | {"skops": str(name)} if name in arrays:
            return arrays[name]
        case {"part": str(kind), "fields": dict(state)} if kind in PARTS:
            return PARTS[kind](**named(state))
        case {"estimator": str(kind), "settings": dict(settings), "learned": dict(learned)} if (
            kind in ESTIMATORS and all(map(_is_learned, learned))
        ):
            estimator = getattr(evifuse, kind)(**named(settings))
            vars(estimator).update(named(learned))
            return estimator
    raise ValueError(f"it holds the unknown entry {str(data)[:60]}")


def _is_learned(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
