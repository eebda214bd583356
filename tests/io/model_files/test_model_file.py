import io
import json
import re
import zipfile

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris

from evifuse import (
    APDISelector,
    DSETClassifier,
    ELMClassifier,
    EvidentialKNNClassifier,
    RDSRCClassifier,
    load,
    save,
)
from evifuse.io.atomic import replacing
from evifuse.models.fusion.mlp import Perceptron

X, y = load_iris(return_X_y=True, as_frame=True)
y = y.map({0: "01", 1: "NA", 2: "é"})
SENSORS = {"sepal": X.columns[:2], "petal": range(2, 4)}


@pytest.fixture
def path(tmp_path):
    save(DSETClassifier(SENSORS, random_state=0).fit(X, y), tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, change(name, content))


def edit(path, change):
    with zipfile.ZipFile(path) as archive:
        change(manifest := json.loads(archive.read("model.json")))
    rewrite(path, lambda name, old: json.dumps(manifest) if "json" in name else old)


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "model",
    [
        DSETClassifier(SENSORS, decision=ELMClassifier(9, C=np.inf), synthesis="accuracy"),
        DSETClassifier(SENSORS, n_neighbors=3, decision="pignistic"),
        RDSRCClassifier(credibility=True, selection="apdi"),
        ELMClassifier(activation="rbf", random_state=np.random.RandomState(0)),
    ],
)
def test_a_loaded_model_predicts_and_refits_alike(model, tmp_path):
    save(model.fit(X, y), tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert clone(loaded).fit(X, y).score(X, y) > 0.8


def test_a_selector_is_saved_too(tmp_path):
    save(APDISelector().fit(X, y), tmp_path / "model")
    assert load(tmp_path / "model").get_feature_names_out().tolist() == list(X.columns[2:])


def test_a_callable_is_refused_by_name_and_the_old_file_stays(path):
    def my_expert(sensor, readings, frame):
        return np.full((len(readings), 4), 0.25)

    before = path.read_bytes()
    with pytest.raises(ValueError, match=r"distances\[1\].*my_expert"):
        save(DSETClassifier(distances=["euclidean", my_expert]).fit(X, y), path)
    assert path.read_bytes() == before


def test_a_truncated_file(path):
    whole = path.read_bytes()
    for size in (0, 10, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="truncated"):
            load(path)


def test_a_newer_file(path):
    rewrite(path, lambda name, old: json.dumps({"version": 99}) if "json" in name else old)
    with pytest.raises(ValueError, match="format 99, newer"):
        load(path)


@pytest.mark.parametrize("array", [np.array([print], object), np.zeros((2, 7)), np.zeros(1)])
def test_foreign_arrays_are_refused(path, array):
    rewrite(path, lambda name, old: npy(array) if "npy" in name else old)
    with pytest.raises(ValueError, match="not a valid evifuse model"):
        load(path)


def test_arrays_in_the_other_byte_order_give_the_same_model(path):
    def swapped(name, old):
        if "npy" not in name:
            return old
        array = np.load(io.BytesIO(old))
        return npy(array.astype(array.dtype.newbyteorder()))

    expected = load(path).predict_proba(X)
    rewrite(path, swapped)
    np.testing.assert_array_equal(load(path).predict_proba(X), expected)


@pytest.mark.parametrize(
    ("model", "attribute", "kept"),
    [
        (APDISelector(), "feature_names_in_", [0, 1, 2]),
        (ELMClassifier(), "feature_names_in_", [0, 1, 2, 2]),
        (RDSRCClassifier(spread=2.0), "apdi_", [0, 1, 2]),
    ],
)
def test_attributes_that_do_not_match_the_columns_are_refused(model, attribute, kept, tmp_path):
    setattr(model.fit(X, y), attribute, getattr(model, attribute)[kept])
    save(model, tmp_path / "model")
    with pytest.raises(ValueError, match="not a valid evifuse model"):
        load(tmp_path / "model")


def test_a_part_with_no_classes_is_refused():
    with pytest.raises(ValueError, match="Perceptron has no classes"):
        Perceptron(np.zeros((2, 3)), np.zeros((2, 3)), np.zeros((0, 3)))


def test_only_known_classes_are_built(path):
    rewrite(path, lambda name, old: old.replace(b'"elm.layer"', b'"Popen"'))
    with pytest.raises(ValueError, match="unknown entry"):
        load(path)


@pytest.mark.parametrize("version", [0, -1, 1.5, "2", None])
def test_a_version_that_never_was(path, version):
    edit(path, lambda manifest: manifest.update(version=version))
    with pytest.raises(ValueError, match="format version must be a whole number from 1"):
        load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda learned: learned.pop("fingerprint_"), "'dset' lacks the field 'fingerprint_'"),
        (lambda learned: learned.update(fingerprint_=7), "fingerprint is not text"),
        (lambda learned: learned.update(more_=1), "'dset' has the unknown field 'more_'"),
        (lambda learned: learned["evidence_"][0]["fields"].pop("falloff"), "lacks.*'falloff'"),
        (lambda learned: learned["evidence_"][0]["fields"].update(falloff=-1), "falloff must be"),
    ],
)
def test_a_missing_unknown_or_bad_field_is_named(path, change, message):
    edit(path, lambda manifest: change(manifest["model"]["learned"]))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_an_attribute_that_the_format_lacks_is_not_dropped_in_silence(path):
    model = load(path)
    model.note_ = "spring"
    with pytest.raises(ValueError, match=r"cannot save model\.note_"):
        save(model, path)


@pytest.mark.parametrize(
    ("model", "constant"),
    [
        (DSETClassifier(SENSORS, decision="pignistic"), "falloff"),
        (DSETClassifier(SENSORS, decision="pignistic"), "least_doubt"),
        (DSETClassifier(SENSORS, distances="euclidean", decision="pignistic"), "falloff"),
        (DSETClassifier(SENSORS, distances="euclidean", decision="pignistic"), "least_doubt"),
        (RDSRCClassifier(SENSORS, membership="gaussian"), "falloff"),
        (RDSRCClassifier(SENSORS, membership="gaussian", credibility=True), "falloff"),
        (EvidentialKNNClassifier(SENSORS), "least_doubt"),
    ],
)
def test_predictions_follow_the_constants_in_the_file(model, constant, tmp_path):
    save(model.fit(X, y), path := tmp_path / "model")
    stored = re.compile(f'("{constant}": )[^,}}]+'.encode())
    rewrite(path, lambda name, old: stored.sub(rb"\g<1>0.5", old) if "json" in name else old)
    loaded = load(path)
    assert abs(loaded.predict_proba(X) - model.predict_proba(X)).max() > 0.01
    np.testing.assert_allclose(loaded.predict_proba(X), loaded.assess(X).proba, atol=1e-9)
    assert loaded.fingerprint_ == model.fingerprint_


def test_the_fingerprint_changes_with_learning_and_only_then(path):
    model = load(path)
    first = model.fingerprint_
    assert clone(model).fit(X, y).fingerprint_ == first
    assert model.partial_fit(X[::7], y[::7]).fingerprint_ != first
    assert load(path).fit(X[::2], y[::2]).fingerprint_ != first


def test_a_failed_write_leaves_nothing_behind(path):
    def fail():
        with replacing(path) as temporary:
            temporary.write_text("half")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail()
    assert list(path.parent.iterdir()) == [path]
    assert load(path).score(X, y) > 0.9
