"""Agreement with Python on real tables, with gaps and every kind of fault."""

import numpy as np
import polars as pl
import pytest
from export.harness import C99, TOLERANCE, model_errors, needs_compiler, node_errors
from sklearn.base import clone

from evifuse import DSETClassifier, FusionClassifier, RDSRCClassifier
from evifuse.models.faults import FAULTS

MODELS = [FusionClassifier(joint=False), DSETClassifier(), RDSRCClassifier()]


@needs_compiler
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("name", ["occupancy_detection", "wifi_localization", "landsat"])
def test_all_but_a_row_in_a_thousand_agree(name, model, shared, tmp_path):
    table = pl.read_csv(shared / "data" / f"{name}.csv", infer_schema_length=None)
    X = table.drop("label", "group", "split", strict=False).cast(float)
    rng = np.random.default_rng(0)
    order = rng.permutation(len(X))
    train, test = np.sort(order[:1000]), rng.choice(order[1000:], 2000)
    model = clone(model).set_params(random_state=0).fit(X[train], table["label"][train])
    healthy, rows = X[train].to_numpy(), X[test].to_numpy(writable=True)
    for own in model.sensors_.values():
        kinds = rng.integers(0, 4 * len(FAULTS), len(rows))
        for kind, fault in enumerate(FAULTS.values()):
            cells = np.ix_(kinds == kind, own)
            rows[cells] = fault.spoil(rows[cells], healthy[:, own], rng, 3.0)
    rows[rng.random(rows.shape) < 0.03] = np.nan
    faulty = pl.DataFrame(rows, schema=X.columns)
    whole = model_errors(model, faulty, tmp_path, C99)
    node = node_errors(model, next(iter(model.sensors_)), faulty, tmp_path, C99)
    assert np.mean(whole < TOLERANCE) >= 0.999
    assert np.mean(node < TOLERANCE) >= 0.999
