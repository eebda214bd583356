"""The registry of methods that can be fitted and compared.

The command line reads this module to print its help, so heavy imports wait until a model is built.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import evifuse

if TYPE_CHECKING:
    from evifuse.io.roles import Dataset

Sensors = dict[str, list[str]]
Kind = Literal["fusion", "single sensor", "stock"]


@dataclass(frozen=True)
class Method:
    """A named way to build a classifier from the sensors' columns and a seed."""

    name: str
    title: str
    kind: Kind
    build: Callable[[Sensors, int], Any]

    def fit(self, data: "Dataset", seed: int = 0) -> Any:
        """A new model fitted to `data`. Models that validate inside their fit get the groups."""
        groups = {} if self.kind == "stock" else {"groups": data.groups}
        return self.build(data.sensors, seed).fit(data.readings, data.labels, **groups)


def _dset_e(sensors: Sensors, seed: int) -> Any:
    return evifuse.DSETClassifier(sensors=sensors, random_state=seed)


def _dset_p(sensors: Sensors, seed: int) -> Any:
    return evifuse.DSETClassifier(sensors=sensors, decision="pignistic", random_state=seed)


def _rdsrc(sensors: Sensors, seed: int) -> Any:
    return evifuse.RDSRCClassifier(sensors=sensors, random_state=seed)


def _best_sensor(sensors: Sensors, seed: int) -> Any:
    from evifuse.evaluation.baselines import BestSensor

    return BestSensor(sensors, seed)


def _logistic(sensors: Sensors, seed: int) -> Any:
    from evifuse.evaluation.baselines import logistic_regression

    return logistic_regression()


def _forest(sensors: Sensors, seed: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(random_state=seed)


METHODS = {
    method.name: method
    for method in [
        Method("dset", "DSET-E", "fusion", _dset_e),
        Method("dset-p", "DSET-P", "fusion", _dset_p),
        Method("rdsrc", "RDSRC", "fusion", _rdsrc),
        Method("best-sensor", "Best single sensor", "single sensor", _best_sensor),
        Method("logistic", "Logistic regression", "stock", _logistic),
        Method("forest", "Random forest", "stock", _forest),
    ]
}
FUSION_METHODS = [name for name, method in METHODS.items() if method.kind == "fusion"]
DEFAULT_METHOD = "dset"


def fusion_method(name: str) -> Method:
    """The fusion method of this name, in any letter case."""
    if name.lower() not in FUSION_METHODS:
        raise ValueError(f"there is no method {name!r}; choose from {', '.join(FUSION_METHODS)}")
    return METHODS[name.lower()]
