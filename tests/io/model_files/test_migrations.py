from datetime import date, datetime
from hashlib import blake2b

import numpy as np

from evifuse.io.model_files.migrations.fingerprint_1 import with_fingerprints
from evifuse.io.model_files.migrations.nodes import (
    as_part,
    estimator,
    fields_of,
    get_array,
    part,
    put_array,
    rewrite,
)


def test_rules_reach_nested_nodes_and_inner_ones_go_first():
    def outer(fields, arrays):
        assert fields["inner"] == part("new", x={"array": "a1"}, added=1)
        doubled = 2 * get_array(fields_of(fields["inner"])["x"], arrays)
        return part("flat", x=put_array(doubled, arrays))

    def model(node):
        return estimator("model", seed=0, parts_={"dict": [["key", {"tuple": [node]}]]})

    arrays = {"a1": np.ones(2)}
    old = model(part("outer", inner=part("old", x={"array": "a1"})))
    new = rewrite(old, arrays, {"old": as_part("new", added=1), "outer": outer})
    assert new == model(part("flat", x={"array": "a2"}))
    assert {name: array.tolist() for name, array in arrays.items()} == {"a1": [1, 1], "a2": [2, 2]}


def test_a_field_is_not_taken_for_a_node():
    node = part("wrapper", estimator="old", part="old", tag="old")
    assert rewrite(node, {}, {"old": as_part("new")}) == node


def test_a_format_1_fingerprint_hashes_values_as_python_prints_them():
    labels = [{"date": "2020-01-02"}, {"datetime": "2020-01-02T03:00:00"}, True, "é"]
    unfitted = estimator("RDSRCClassifier", spread="auto")
    evidence = part("Any", a={"float": "inf"}, b=None, c={"array": "a0"}, d=unfitted)
    old = estimator(
        "DSETClassifier",
        decision=unfitted,
        frame_={"frame": labels},
        sensors_={"dict": [["radar", [0]]]},
        evidence_=[evidence],
    )
    text = f"{date(2020, 1, 2)},{datetime(2020, 1, 2, 3)},True,é,radar,inf,None,"
    expected = blake2b(text.encode() + np.eye(2).tobytes(), digest_size=3).hexdigest()
    new = fields_of(with_fingerprints(old, {"a0": np.eye(2)}))
    assert (new["fingerprint_"], new["decision"]) == (expected, unfitted)
