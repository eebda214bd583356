"""What a model file can hold: each class's tag, and the keys of its fields.

The tags and keys are the format, and the Python names are not. A class that is renamed or moved
keeps its tag. A renamed attribute keeps its key, written as `key=attribute`. Any other change
needs a migration.
"""

from typing import Any

import evifuse
from evifuse.evidence.statistics import ClassMoments, ClassScatter
from evifuse.models.dset.distance_masses import AllStatistics, DistanceEvidence, SensorStatistics
from evifuse.models.dset.distances import NearestRows, ToMean
from evifuse.models.eknn.neighbours import NeighbourEvidence
from evifuse.models.elm.machine import HiddenLayer, Machine, RidgeSums
from evifuse.models.fusion.check import Check
from evifuse.models.fusion.duplicates import Duplicates
from evifuse.models.fusion.events import Events
from evifuse.models.fusion.factors import Factors
from evifuse.models.fusion.fuser import Fuser
from evifuse.models.fusion.gate import Gate
from evifuse.models.fusion.mlp import Perceptron
from evifuse.models.fusion.pooling import Pool
from evifuse.models.fusion.sensor.calibration import Calibration
from evifuse.models.fusion.sensor.evidence import LearnedEvidence
from evifuse.models.fusion.sensor.extremes import Extremes
from evifuse.models.fusion.sensor.gaps import Mixture
from evifuse.models.fusion.sensor.health import HealthMonitor, Neighbourhoods
from evifuse.models.fusion.sensor.measurements import Measurements
from evifuse.models.fusion.sensor.normal_scores import NormalScores
from evifuse.models.fusion.sensor.readers import Categories, Logits, Probabilities, Silent
from evifuse.models.fusion.sensor.scorer import Scorer
from evifuse.models.fusion.sensor.user_model import UserModel
from evifuse.models.fusion.stack import Stack
from evifuse.models.fusion.states import States
from evifuse.models.fusion.thresholds import Record, Thresholds
from evifuse.models.fusion.trees import Trees
from evifuse.models.fusion.vote import Vote
from evifuse.models.part import SensorPart
from evifuse.models.rdsrc.membership import Memberships
from evifuse.models.timeline.columns import Columns
from evifuse.models.timeline.filter import Filter
from evifuse.models.timeline.node_part import TimelinePart
from evifuse.models.timeline.stages import Stages
from evifuse.models.timeline.trust import Trust
from evifuse.signals.habits import Habits
from evifuse.signals.limits import Limits, Movement
from evifuse.signals.windows import Windows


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
    "sensor_part": Part(
        SensorPart, "sensor columns levels frame evidence model missing_values units"
    ),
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
    "fusion.evidence": Part(LearnedEvidence, "reader calibration accuracy glitches"),
    "fusion.calibration": Part(Calibration, "known sharpness shares reliability"),
    "fusion.measurements": Part(
        Measurements, "normal mixture axes monitor extremes scorer feature_scale feature_reach"
    ),
    "fusion.categories": Part(Categories, "levels scores common"),
    "fusion.probabilities": Part(Probabilities, "order tolerance least gap_power"),
    "fusion.logits": Part(Logits, "order unit widest"),
    "fusion.silent": Part(Silent, ""),
    "fusion.normal_scores": Part(NormalScores, "knots scores"),
    "fusion.mixture": Part(Mixture, "centres shares loadings variance signal"),
    "fusion.health": Part(
        HealthMonitor,
        "whitening states mean scale raw_states usual span flat_is_broken tolerance steepness "
        "spread_cap between_states gap_power",
    ),
    "fusion.neighbourhoods": Part(Neighbourhoods, "centres precisions"),
    "fusion.extremes": Part(
        Extremes, "origin scale centres aligned reach bounds trusted aligned_within"
    ),
    "fusion.scorer": Part(Scorer, "hidden output direct"),
    "fusion.wrapped": Part(UserModel, "estimator names means order least library"),
    "fusion.fuser": Part(
        Fuser, "owner least_plausibility events duplicates stack shares unlike_share fading"
    ),
    "fusion.events": Part(
        Events, "possible weights witness_odds event_odds doubt_odds most_trust witness_ratios"
    ),
    "fusion.duplicates": Part(Duplicates, "group disagreement tied_trust"),
    "fusion.stack": Part(
        Stack, "vote states check members gate pools prior shares unchecked doubt filled_gain"
    ),
    "fusion.vote": Part(Vote, "pool shares least_mean least_count full_health most_trust"),
    "fusion.check": Part(Check, "weights expected_liars"),
    "fusion.gate": Part(Gate, "weights"),
    "fusion.pool": Part(Pool, "weights bias"),
    "fusion.states": Part(States, "axes centres shares labels reliability tails"),
    "fusion.factors": Part(Factors, "linear quadratic log_prior sharpness"),
    "fusion.perceptron": Part(Perceptron, "first second last"),
    "fusion.trees": Part(Trees, "feature cut gaps_right leaves reach trusted"),
    "fusion.thresholds": Part(
        Thresholds, "records record shares distrust_edges absence_edges beyond_doubt own_risk"
    ),
    "fusion.record": Part(Record, "of_truth confidence errors caution"),
    # The timeline model.
    "timeline.stages": Part(Stages, "columns windows classifier limits trust filter"),
    "timeline.columns": Part(Columns, "sensors levels missing units layout"),
    "timeline.windows": Part(
        Windows, "step widths habits columns levels features filters urgent most_idle"
    ),
    "timeline.habits": Part(
        Habits, "sensor is_state is_event pace long_gap patience rest stillness"
    ),
    "timeline.limits": Part(Limits, "features sensor tests low high movement"),
    "timeline.movement": Part(Movement, "sensors features weights mean scale leeway"),
    "timeline.sensor_part": Part(TimelinePart, "part windows limits clock"),
    "timeline.trust": Part(Trust, "rise fall raised cleared sound haste"),
    "timeline.filter": Part(Filter, "bias barriers leak sharpness least forgotten"),
}

# The one learned attribute that a fitted estimator may lack: an array's columns have no names.
OPTIONAL = "feature_names_in_"
_COLUMNS = f"{OPTIONAL} n_features_in_"
_CELLS = "categories_ missing_values_ units_"
_SENSORS = f"{_COLUMNS} {_CELLS} classes_ frame_ sensors_ evidence_ fingerprint_"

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
        f"{_SENSORS} n_rows_used_ fuser_ thresholds_",
    ),
    "rdsrc": Estimator(
        "RDSRCClassifier",
        "sensors spread membership overlap credibility selection random_state",
        f"{_SENSORS} spread_ spread_scores_ statistics_ apdi_ memberships_",
    ),
    "timeline": Estimator(
        "TimelineClassifier",
        "sensors window step classifier random_state",
        "stages_ thresholds_ fingerprint_",
    ),
    "windows": Estimator("TrailingWindows", "sensors window step", "columns_ trailing_"),
}

_PART_TAGS = {part.cls: tag for tag, part in PARTS.items()}
_ESTIMATOR_TAGS = {estimator.name: tag for tag, estimator in ESTIMATORS.items()}


def part_tag(value: object) -> str | None:
    return _PART_TAGS.get(type(value))


def estimator_tag(value: object) -> str | None:
    """The tag of one of our own estimators. A subclass has none, since it would load changed."""
    tag = _ESTIMATOR_TAGS.get(type(value).__name__)
    return tag if tag and ESTIMATORS[tag].cls is type(value) else None
