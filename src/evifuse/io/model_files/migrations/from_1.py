"""Format 1 to 2: tags replace class names, and the fingerprint and constants are stored."""

from math import log
from typing import Any

from evifuse.io.model_files.archive import Arrays
from evifuse.io.model_files.migrations import fusion_1, wrapped_1
from evifuse.io.model_files.migrations.fingerprint_1 import with_fingerprints
from evifuse.io.model_files.migrations.nodes import (
    Fields,
    Node,
    Rule,
    as_estimator,
    as_part,
    estimator,
    rewrite,
)

_NONE: Node = {"dict": []}
# The keys are the names in format 1, and the numbers are what its code used. Neither may change.
RULES: dict[str, Rule] = {
    "APDISelector": as_estimator("selector"),
    "DSETClassifier": as_estimator("dset"),
    "ELMClassifier": as_estimator("elm"),
    "EvidentialKNNClassifier": as_estimator("eknn"),
    "RDSRCClassifier": as_estimator("rdsrc"),
    "SensorPart": as_part("sensor_part", missing_values=_NONE, units=_NONE),
    "ClassMoments": as_part("statistics.moments"),
    "ClassScatter": as_part("statistics.scatter"),
    "HiddenLayer": as_part("elm.layer"),
    "RidgeSums": as_part("elm.sums"),
    "Machine": as_part("elm.machine"),
    "DistanceEvidence": as_part("dset.evidence", falloff=log(2.0), least_doubt=1e-12),
    "ToMean": as_part("dset.to_mean"),
    "NearestRows": as_part("dset.to_nearest"),
    "AllStatistics": as_part("dset.statistics"),
    "SensorStatistics": as_part("dset.sensor_statistics"),
    "Memberships": as_part("rdsrc.memberships", falloff=2.0),
    "NeighbourEvidence": as_part("eknn.evidence", least_doubt=1e-12),
    **fusion_1.RULES,
}


def migrate(model: Any, arrays: Arrays) -> Any:
    wrapped_1.move_classes(arrays)
    # The fingerprints come first, because they are hashes of the fields that the rules change.
    model = rewrite(with_fingerprints(model, arrays), arrays, RULES)
    tags = "dset", "eknn", "fusion", "rdsrc"
    return rewrite(model, arrays, {tag: _reading_cells_as_they_are(tag) for tag in tags})


def _reading_cells_as_they_are(tag: str) -> Rule:
    def rule(fields: Fields, arrays: Arrays) -> Node:
        added = {"missing_values_": _NONE, "units_": _NONE} if "evidence_" in fields else {}
        return estimator(tag, **fields, **added)

    return rule
