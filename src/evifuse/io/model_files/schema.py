"""What a model file can hold: each class's tag, and the keys of its fields.

The tags and keys are the format, and the Python names are not. A class that is renamed or moved
keeps its tag. A renamed attribute keeps its key, written as `key=attribute`. Any other change
needs a migration.
"""

from typing import Any

import evifuse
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


class Part:
    """A dataclass. `fields` maps each key in the file to its attribute."""

    def __init__(self, cls: type[Any], fields: str) -> None:
        self.cls, self.fields = cls, _attributes(fields)


class Estimator:
    """An estimator, by its public name, so that it is imported only when it is needed.

    `settings` are its constructor's arguments. `learned` are its attributes that end in `_`.
    """

    def __init__(self, name: str, settings: str, learned: str) -> None:
        self.name, self.settings, self.learned = name, _attributes(settings), _attributes(learned)

    @property
    def cls(self) -> Any:
        return getattr(evifuse, self.name)


def _attributes(fields: str) -> dict[str, str]:
    pairs = (field.partition("=") for field in fields.split())
    return {key: attribute or key for key, _, attribute in pairs}


PARTS = {
    "sensor_part": Part(SensorPart, "sensor columns levels frame evidence model"),
    "statistics.moments": Part(ClassMoments, "count mean squares low high"),
    "statistics.scatter": Part(ClassScatter, "count mean scatter"),
    "elm.layer": Part(HiddenLayer, "activation centre scale weights"),
    "elm.sums": Part(RidgeSums, "gram cross"),
    "elm.machine": Part(Machine, "layer output sharpness"),
    "dset.evidence": Part(
        DistanceEvidence, "sensor informative functions alpha weights falloff least_doubt"
    ),
    "dset.to_mean": Part(ToMean, "order centres scales"),
    "dset.to_nearest": Part(NearestRows, "order count rows labels unit covariances"),
    "dset.statistics": Part(AllStatistics, "sensors"),
    "dset.sensor_statistics": Part(SensorStatistics, "moments scatter"),
    "rdsrc.memberships": Part(Memberships, "shape centres widths weights falloff"),
    "eknn.evidence": Part(
        NeighbourEvidence, "count alpha gamma columns centre unit points labels least_doubt"
    ),
    # The default model.
    "fusion.evidence": Part(LearnedEvidence, "reader calibration accuracy"),
    "fusion.calibration": Part(Calibration, "known sharpness shares reliability"),
    "fusion.measurements": Part(Measurements, "components monitor scorer"),
    "fusion.categories": Part(Categories, "levels scores common"),
    "fusion.probabilities": Part(Probabilities, "order"),
    "fusion.silent": Part(Silent, ""),
    "fusion.components": Part(Components, "normal precision axes"),
    "fusion.normal_scores": Part(NormalScores, "knots scores"),
    "fusion.health": Part(HealthMonitor, "whitening states mean scale usual span flat_is_broken"),
    "fusion.wrapped": Part(UserModel, "estimator names means order"),
    "fusion.duplicates": Part(Twins, "voice"),
    "fusion.stack": Part(Centre, "vote states sources pool"),
    "fusion.vote": Part(Vote, "pool prior check"),
    "fusion.pool": Part(Pool, "weights bias"),
    "fusion.states": Part(States, "axes centres shares labels"),
    "fusion.factors": Part(Factors, "linear quadratic log_prior"),
    "fusion.mlp": Part(Network, "first second last"),
    "fusion.trees": Part(Trees, "feature cut gaps_right leaves"),
    "fusion.thresholds": Part(Assurance, "trusted suspect"),
    "fusion.record": Part(Record, "of_truth confidence wrong"),
}

# The one learned attribute that a fitted estimator may lack: an array's columns have no names.
OPTIONAL = "feature_names_in_"
_COLUMNS = f"{OPTIONAL} n_features_in_"
_SENSORS = f"{_COLUMNS} categories_ classes_ frame_ sensors_ evidence_ fingerprint_"

ESTIMATORS = {
    "selector": Estimator("APDISelector", "overlap redundancy", f"{_COLUMNS} scores_ support_"),
    "dset": Estimator(
        "DSETClassifier",
        "sensors distances n_neighbors alpha synthesis rule decision scale random_state",
        f"{_SENSORS} accuracy_ decision_ gap_decision_ statistics_",
    ),
    "elm": Estimator(
        "ELMClassifier",
        "n_hidden activation C random_state",
        f"{_COLUMNS} classes_ layer_ statistics_ machine_",
    ),
    "eknn": Estimator(
        "EvidentialKNNClassifier", "sensors n_neighbors alpha optimise scale random_state", _SENSORS
    ),
    "fusion": Estimator(
        "FusionClassifier",
        "sensors joint evidence random_state",
        f"{_SENSORS} n_rows_used_ twins_ feature_owner_ centre_ assurance_",
    ),
    "rdsrc": Estimator(
        "RDSRCClassifier",
        "sensors spread membership overlap credibility selection random_state",
        f"{_SENSORS} spread_ spread_scores_ statistics_ apdi_ memberships_",
    ),
}

_PART_TAGS = {part.cls: tag for tag, part in PARTS.items()}
_ESTIMATOR_TAGS = {estimator.name: tag for tag, estimator in ESTIMATORS.items()}


def part_tag(value: object) -> str | None:
    return _PART_TAGS.get(type(value))


def estimator_tag(value: object) -> str | None:
    """The tag of one of our own estimators. A subclass has none, since it would load changed."""
    tag = _ESTIMATOR_TAGS.get(type(value).__name__)
    return tag if tag and ESTIMATORS[tag].cls is type(value) else None
