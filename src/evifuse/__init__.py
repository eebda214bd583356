"""Multisensor data fusion on an exact, fast Dempster-Shafer core."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evifuse.belief import Frame as Frame
    from evifuse.belief import Mass as Mass
    from evifuse.belief import combine as combine
    from evifuse.belief import conflict as conflict
    from evifuse.io.model_files.storage import load as load
    from evifuse.io.model_files.storage import save as save
    from evifuse.models.dset.dset_classifier import DSETClassifier as DSETClassifier
    from evifuse.models.eknn.eknn_classifier import (
        EvidentialKNNClassifier as EvidentialKNNClassifier,
    )
    from evifuse.models.elm.elm_classifier import ELMClassifier as ELMClassifier
    from evifuse.models.fusion.classifier import FusionClassifier as FusionClassifier
    from evifuse.models.rdsrc.rdsrc_classifier import RDSRCClassifier as RDSRCClassifier
    from evifuse.models.rdsrc.selection import APDISelector as APDISelector
    from evifuse.models.timeline.timeline_classifier import TimelineClassifier as TimelineClassifier
    from evifuse.models.timeline.transformer import TrailingWindows as TrailingWindows

# Names load on first use, because importing Numba and scikit-learn takes about a second.
_HOMES = {
    "Frame": "belief",
    "Mass": "belief",
    "combine": "belief",
    "conflict": "belief",
    "APDISelector": "models.rdsrc.selection",
    "DSETClassifier": "models.dset.dset_classifier",
    "ELMClassifier": "models.elm.elm_classifier",
    "EvidentialKNNClassifier": "models.eknn.eknn_classifier",
    "FusionClassifier": "models.fusion.classifier",
    "RDSRCClassifier": "models.rdsrc.rdsrc_classifier",
    "TimelineClassifier": "models.timeline.timeline_classifier",
    "TrailingWindows": "models.timeline.transformer",
    "load": "io.model_files.storage",
    "save": "io.model_files.storage",
}
__all__ = list(_HOMES)
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evifuse' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"evifuse.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
