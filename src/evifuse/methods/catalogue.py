"""The registry of methods that can be fitted and compared.

The command line reads this module to print its help, so heavy imports wait until a model is built.
"""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import TYPE_CHECKING, Any, Literal

import evifuse

if TYPE_CHECKING:
    from evifuse.io.dataset import Dataset

Kind = Literal["fusion", "single sensor", "stock"]


@dataclass(frozen=True)
class Method:
    """A named way to build a classifier for a data set's sensors, from a seed."""

    name: str
    title: str
    kind: Kind
    build: Callable[["Dataset", int], Any]
    categories: Literal["as they are", "left out", "one-hot"] = "one-hot"

    def prepare(self, data: "Dataset") -> "Dataset":
        """`data` with its categorical sensors in the form that this method takes."""
        if self.categories == "as they are":
            return data
        return data.numeric() if self.categories == "left out" else data.one_hot()

    def usable(self, data: "Dataset") -> "Dataset":
        """`data` prepared; a ValueError if that leaves no sensor."""
        data = self.prepare(data)
        if not data.sensors:
            raise ValueError(f"{self.title} needs numbers, and every sensor is categorical")
        return data

    def fit(self, data: "Dataset", seed: int = 0) -> Any:
        """A new model fitted to `data`. Models that validate inside their fit get the groups."""
        data = self.usable(data)
        model = self.build(data, seed)
        groups = {"groups": data.groups} if "groups" in signature(model.fit).parameters else {}
        return model.fit(data.readings, data.labels, **groups)


def _fusion(data: "Dataset", seed: int, joint: bool = True) -> Any:
    evidence = dict.fromkeys(data.categorical, "categorical") or None
    return evifuse.FusionClassifier(data.sensors, joint=joint, evidence=evidence, random_state=seed)


def _decision_level(data: "Dataset", seed: int) -> Any:
    return _fusion(data, seed, joint=False)


def _dset_e(data: "Dataset", seed: int) -> Any:
    return evifuse.DSETClassifier(data.sensors, random_state=seed)


def _dset_p(data: "Dataset", seed: int) -> Any:
    return evifuse.DSETClassifier(data.sensors, decision="pignistic", random_state=seed)


def _rdsrc(data: "Dataset", seed: int) -> Any:
    return evifuse.RDSRCClassifier(data.sensors, random_state=seed)


def _best_sensor(data: "Dataset", seed: int) -> Any:
    from evifuse.methods.baselines import BestSensor

    return BestSensor(data.sensors, seed)


def _logistic(data: "Dataset", seed: int) -> Any:
    from evifuse.methods.baselines import logistic_regression

    return logistic_regression()


def _forest(data: "Dataset", seed: int) -> Any:
    from evifuse.methods.baselines import random_forest

    return random_forest(seed)


def _stacking(data: "Dataset", seed: int) -> Any:
    from evifuse.methods.baselines import SensorStacking

    return SensorStacking(data.sensors, seed)


METHODS = {
    method.name: method
    for method in [
        Method("fusion", "Joint fusion", "fusion", _fusion, "as they are"),
        Method("decision-level", "Decision-level fusion", "fusion", _decision_level, "as they are"),
        Method("dset", "DSET-E", "fusion", _dset_e, "left out"),
        Method("dset-p", "DSET-P", "fusion", _dset_p, "left out"),
        Method("rdsrc", "RDSRC", "fusion", _rdsrc, "left out"),
        Method("best-sensor", "Best single sensor", "single sensor", _best_sensor),
        Method("logistic", "Logistic regression", "stock", _logistic),
        Method("forest", "Random forest", "stock", _forest),
        Method("stacking", "Per-sensor stacking", "stock", _stacking),
    ]
}
FUSION_METHODS = [name for name, method in METHODS.items() if method.kind == "fusion"]
DEFAULT_METHOD = "fusion"


def fusion_method(name: str) -> Method:
    """The fusion method of this name, in any letter case."""
    if name.lower() not in FUSION_METHODS:
        raise ValueError(f"there is no method {name!r}; choose from {', '.join(FUSION_METHODS)}")
    return METHODS[name.lower()]
