"""Published values, and an independent library."""

import json
from itertools import combinations

import evidencelib
import numpy as np
import pytest
from belief.oracle import random_mass

from evifuse.belief import Frame, Mass, combine, conflict, jousselme, support


@pytest.fixture(scope="module")
def examples(shared):
    entries = json.loads((shared / "worked_examples.json").read_text())["examples"]

    def named(operation):
        found = [entry for entry in entries if entry["operation"] == operation]
        assert found
        return found

    return named


def read(inputs):
    tables = inputs.get("masses") or [inputs["mass"]]
    names = [inputs.get("frame", ""), *(name for table in tables for name in table)]
    frame = Frame(sorted({label for name in names for label in name.split("|")} - {""}))
    return [Mass.from_dict(frame, {tuple(a.split("|")): x for a, x in t.items()}) for t in tables]


def printed(example):
    return pytest.approx(example["printed"], abs=example["tolerance"])


def trust(inputs):
    return np.multiply(inputs["sufficiency"], inputs["importance"])


def deng(sources, _):
    return combine(sources, "murphy", weights=support(sources))


YUAN_WEIGHTS = [0.5479, 0.0372, 0.4149]
FUSIONS = {
    "dempster": lambda sources, _: combine(sources),
    "murphy": lambda sources, _: combine(sources, "murphy"),
    "deng": deng,
    "dempster, one mass repeated": lambda sources, given: sources[0].self_combine(given["copies"]),
    "Shafer discount": lambda sources, given: sources[0].discount(given["reliability"]),
    "discount by sufficiency*importance, then Dempster": lambda sources, given: combine(
        Mass.stack(sources).discount(trust(given))
    ),
    "weighted average with those weights": lambda sources, _: combine(
        sources, "average", weights=YUAN_WEIGHTS
    ),
    "weighted average, Dempster n-1 times": lambda sources, _: combine(
        sources, "murphy", weights=YUAN_WEIGHTS
    ),
}


@pytest.mark.parametrize("operation", FUSIONS)
def test_published_masses(examples, operation):
    for example in examples(operation):
        fused = FUSIONS[operation](read(example["inputs"]), example["inputs"])
        assert {a: fused.mass(a.split("|")) for a in example["printed"]} == printed(example)


def test_published_conflict_and_support(examples):
    (example,) = examples("conflict K")
    sources = dict(zip("123", read(example["inputs"]), strict=True))
    pairs = combinations(sources, 2)
    assert {a + b: conflict([sources[a], sources[b]]) for a, b in pairs} == printed(example)
    (example,) = examples("Jousselme support / max support")
    supports = support(read(example["inputs"]))
    assert dict(zip("123", supports / supports.max(), strict=True)) == printed(example)


def test_published_distances(examples):
    for example in examples("jousselme"):
        assert {"d": jousselme(*read(example["inputs"]))} == printed(example)
    (example,) = examples("jousselme, keyed by n")
    frame = Frame(range(1, 21))
    fixed = Mass.from_dict(frame, {(2, 3, 4): 0.25, 7: 0.25, frame: 0.5})
    target = Mass.from_dict(frame, {range(1, 6): 1})
    found = {}
    for n in frame:
        growing = Mass.from_dict(frame, {range(1, n + 1): 1})
        found[str(n)] = jousselme(combine([fixed, growing], "average", weights=[1, 4]), target)
    assert found == printed(example)


@pytest.mark.parametrize("kind", ["singletons", "sparse"])
@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_evidencelib(kind, seed):
    rng, frame = np.random.default_rng(seed), Frame(list("ABCD"))
    ours = [random_mass(rng, frame, kind) for _ in range(3)]
    their_frame = evidencelib.Frame.dst(frame.labels)
    theirs = [their_frame.mass({"|".join(a): x for a, x in m.as_dict().items()}) for m in ours]
    fused, expected = combine(ours), theirs[0].dempster(*theirs[1:])
    for labels in map(frame.decode, range(1, 16)):
        name = "|".join(labels)
        assert fused.mass(labels) == pytest.approx(expected.mass(name))
        assert fused.belief(labels) == pytest.approx(expected.belief(name))
        assert fused.plausibility(labels) == pytest.approx(expected.plausibility(name))
    assert dict(zip(frame, fused.pignistic(), strict=True)) == pytest.approx(expected.pignistic())
    assert conflict(ours) == pytest.approx(theirs[0].smets(*theirs[1:]).conflict)
    assert jousselme(*ours[:2]) == pytest.approx(theirs[0].jousselme_distance(theirs[1]))
