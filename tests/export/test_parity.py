"""The C of every part gives what its Python gives."""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from export.harness import (
    C99,
    CPP,
    SANITIZED,
    TOLERANCE,
    model_errors,
    needs_compiler,
    node_errors,
    run,
)

import evifuse
from evifuse import DSETClassifier, ELMClassifier, FusionClassifier, RDSRCClassifier
from evifuse.export import dset, registry, to_c
from evifuse.io.model_files.schema import ESTIMATORS, PARTS
from evifuse.models.elm.machine import ACTIVATIONS

pytestmark = [needs_compiler, pytest.mark.usefixtures("one_thread")]
FIXTURES = Path(__file__).parents[1] / "fixtures"
CLASSES = np.array(["bus", "car", "van"])


def traffic(count, seed, numeric=False):
    """A sensor of each kind. `twin` repeats `sound`, and `toll` never sees a van."""
    rng = np.random.default_rng(seed)
    y = np.arange(count) % 3

    def noisy(width, gain=2.0):
        return gain * y[:, None] + rng.normal(size=(count, width))

    columns = dict(zip(["radar.a", "radar.b", "radar.c"], noisy(3).T, strict=True))
    columns["sound"] = noisy(1, 3)[:, 0].round(2)
    columns["pressure"] = 1e9 + 1e-2 * noisy(1)[:, 0]
    columns["dead"] = np.full(count, 7.0)
    if not numeric:
        columns["twin"] = 2 * columns["sound"] + 1
        columns["toll"] = np.where(y < 2, noisy(1)[:, 0], np.nan)
        columns |= {f"wide.{j}": own for j, own in enumerate(noisy(70, 0.3).T)}
        seen = rng.dirichlet(np.ones(3), count) * 0.7 + np.eye(3)[y] * 0.3
        scores = 2 * np.eye(3)[y] + rng.normal(size=(count, 3))
        columns |= {f"camera.{name}": seen[:, k] for k, name in enumerate(CLASSES)}
        columns |= {f"lidar.{name}": scores[:, k] for k, name in enumerate(CLASSES)}
        columns["gate"] = np.array(["high", "low", "mid"])[(y + (rng.random(count) < 0.2)) % 3]
    return pl.DataFrame(columns), CLASSES[y]


def damaged(rows, model):
    """With gaps, absent and swapped sensors, zeros, codes, stronger events and absurd readings."""
    rng, columns = np.random.default_rng(1), rows.to_dict()
    for own in model.sensors_.values():
        fault, other = rng.integers(0, 20, len(rows)), rng.permutation(len(rows))
        fault[:20] = np.arange(20) % 5  # The same in every sensor.
        for column in rows[:, own]:
            if column.dtype == pl.String:
                odd = np.select([fault == 0, fault == 1], [None, "unseen"], column.to_numpy())
                columns[column.name] = pl.Series(odd.tolist())
                continue
            x = column.to_numpy()
            stronger = np.nanmedian(x) + 4 * (x - np.nanmedian(x))
            faulty = [np.nan, 0, stronger, -1e30 if "lidar" in column.name else -1e200, x[other]]
            x = np.select([fault == kind for kind in range(6)], [*faulty, -999.9], x)
            columns[column.name] = np.where(rng.random(len(x)) < 0.04, np.nan, x)
    return pl.DataFrame(columns).fill_nan(None)


def saved(version, name):
    return lambda: evifuse.load(FIXTURES / f"models-{version}" / f"{name}.evf")


def fitted(estimator):
    numeric = not isinstance(estimator, FusionClassifier)
    return lambda: estimator.set_params(random_state=0).fit(*traffic(300, 0, numeric))


MODELS = {
    "default": fitted(FusionClassifier(joint=False, evidence={"lidar": "logits"})),
    "rdsrc": fitted(RDSRCClassifier()),
    "rcdsrc": fitted(RDSRCClassifier(membership="gaussian", credibility=True, spread=2)),
    "dset": fitted(DSETClassifier()),
    "dset-p": fitted(DSETClassifier(decision="pignistic", synthesis="accuracy", alpha=0.9)),
    **{f"rule-{rule}": fitted(DSETClassifier(rule=rule)) for rule in dset.RULES[1:]},
    **{
        f"elm-{name}": fitted(
            DSETClassifier(distances="manhattan", decision=ELMClassifier(12, activation=name))
        )
        for name in ACTIVATIONS
    },
    **{f"format-1-{name}": saved(1, name) for name in ("fusion_decision_level", "dset", "rdsrc")},
}


@cache
def case(name):
    model = MODELS[name]()
    if name.startswith("format"):
        rows = pl.concat([pl.read_csv(FIXTURES / "models-1" / "rows.csv")] * 30)
    else:
        rows = traffic(500, 1)[0]
    return model, damaged(rows[list(model.feature_names_in_)], model)


@pytest.mark.parametrize("name", MODELS)
def test_a_whole_model_matches_python(name, tmp_path):
    compiler = C99 if name.startswith(("elm-", "rule-")) else SANITIZED
    assert model_errors(*case(name), tmp_path, compiler).max() < TOLERANCE


@pytest.mark.parametrize("name", ["default", "rdsrc", "dset", "format-1-fusion_decision_level"])
def test_every_node_matches_python(name, tmp_path):
    model, rows = case(name)
    for sensor in model.sensors_:
        assert node_errors(model, sensor, rows, tmp_path, C99).max() < TOLERANCE, sensor


@pytest.mark.parametrize("name", ["default", "rdsrc", "dset"])
def test_it_is_the_same_as_optimised_cpp(name, tmp_path):
    model, rows = case(name)
    assert model_errors(model, rows, tmp_path, [*CPP, "-O2"]).max() < TOLERANCE
    assert node_errors(model, "radar", rows, tmp_path, [*CPP, "-O2"]).max() < TOLERANCE


def test_the_default_case_has_duplicates_events_and_undecided_rows():
    model, rows = case("default")
    own, seen = model._report(model._readings(rows)).health, model.assess(rows)
    assert len(set(model.fuser_.duplicates.group)) < len(model.sensors_)
    assert (seen.health > own + 0.5).any()
    assert set(seen.reason) == {None, "no usable sensor", "unlike every class"}


def test_every_part_of_the_schema_is_compared_or_refused(monkeypatch):
    used, find = set(), registry.exporter_of
    monkeypatch.setattr(
        "evifuse.export.program.exporter_of",
        lambda part: used.add(registry.tag_of(part)) or find(part),
    )
    for name in ("default", "rdsrc", "dset"):
        to_c(case(name)[0])
    to_c(saved(2, "timeline")())
    accounted = used | registry.REFUSED.keys() | registry.NOT_NEEDED | registry.HOLDERS
    assert accounted == PARTS.keys() | ESTIMATORS.keys()


def test_remembered_missing_values_are_no_readings(tmp_path):
    model = MODELS["format-1-rdsrc"]()
    model.missing_values_ = {0: [-999.9], 2: [-200.0, "ERR"]}
    rows = pl.DataFrame(
        {"radar.range": [-999.9, 1], "radar.speed": 2.0, "sound": [1, -200.0]}, strict=False
    )
    assert model_errors(model, rows, tmp_path).max() < TOLERANCE
    printed = run(tmp_path / "main", given="radar.range,radar.speed,sound\n1,2,err\n1,2,\n")
    assert len(set(printed.splitlines()[1:])) == 1


@pytest.mark.parametrize("name", ["default", "dset"])
def test_without_the_gap_model_a_sensor_with_a_gap_is_absent(name, tmp_path):
    model, rows = case(name)
    radar = pl.col("^radar.*$")
    gappy = rows.select(pl.any_horizontal(radar.is_null())).to_series().to_numpy()
    errors = node_errors(model, "radar", rows, tmp_path, gaps=False)
    assert errors[~gappy].max() < TOLERANCE
    printed = run(tmp_path / "main", given="a,b,c\n1,,2\n")
    assert printed.endswith(",0,[0,0,0,1.0]]}\n")
    assert to_c(model, "radar", gaps=False).ram < to_c(model, "radar").ram
