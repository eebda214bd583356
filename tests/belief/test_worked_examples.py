"""Every published value in the collection of worked examples."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from evifuse import belief
from evifuse.belief import Frame, Mass, combine

SOURCE = Path(__file__).resolve().parents[3] / "shared" / "worked_examples.json"
# Without the file, one case is left, for the `shared` fixture to skip or fail.
EXAMPLES = json.loads(SOURCE.read_text())["examples"] if SOURCE.exists() else [{"operation": ""}]


def labels(name):
    return tuple(name.split("|")) if name else ()


def read(given):
    tables = given.get("masses") or [given["mass"]]
    names = [given.get("frame", ""), *given.get("beta", ()), *(a for t in tables for a in t)]
    frame = Frame(sorted({label for name in names for label in labels(name)}))
    return Mass.stack([Mass.from_dict(frame, {labels(a): x for a, x in t.items()}) for t in tables])


def numbered(values):
    return {str(number): value for number, value in enumerate(values, 1)}


def trust(given):
    return np.multiply(given["sufficiency"], given["importance"])


def yuan_weights(sources, given):
    weights = trust(given) * belief.support(sources) * belief.deng_entropy(sources)
    return weights / weights.sum()


def weights(sources, _):
    found = sources[0].as_function("conjunctive_weight")
    return {"|".join(sources.frame.decode(mask)): x for mask, x in enumerate(found)}


def conflicts(sources, _):
    pairs = combinations(range(len(sources)), 2)
    return {f"{a + 1}{b + 1}": belief.conflict(sources[[a, b]]) for a, b in pairs}


def entropies(sources, _):
    found = belief.deng_entropy(sources)
    return numbered(found) if len(found) > 1 else {"E": found[0]}


def fitted_discount(sources, given):
    shares = belief.fit_contextual_discount(sources, given["truth"])
    loss = belief.contour_loss(sources.contextual_discount(shares), given["truth"])
    return dict(zip(sources.frame, shares, strict=True), loss=loss)


def growing_set(given):
    frame, first = Frame(map(str, range(1, 21))), given["m1"]
    second = Mass.from_dict(frame, {labels(a): x for a, x in given["m2"].items()})
    for n in range(1, 21):
        sets = {"frame": frame.labels, "1..n": frame.labels[:n]}
        parts = [Mass.from_support(frame, sets.get(a, labels(a))) for a in first]
        yield belief.jousselme(combine(parts, "average", weights=list(first.values())), second)


OPERATIONS = {
    "dempster, one mass repeated": lambda m, given: m[0].self_combine(given["copies"]),
    "conflict K": conflicts,
    "Jousselme support / max support": lambda m, _: numbered(
        belief.support(m) / belief.support(m).max()
    ),
    "Deng entropy, bits": entropies,
    "normalised sufficiency*importance*credibility*entropy": lambda m, given: numbered(
        yuan_weights(m, given)
    ),
    "weighted average with those weights": lambda m, given: combine(
        m, "average", weights=yuan_weights(m, given)
    ),
    "weighted average, Dempster n-1 times": lambda m, given: combine(
        m, "murphy", weights=yuan_weights(m, given)
    ),
    "discount by sufficiency*importance, then Dempster": lambda m, given: combine(
        m.discount(trust(given))
    ),
    "Shafer discount, then pcr5": lambda m, given: combine(
        m.discount(given["reliability"]), "pcr5"
    ),
    "canonical weights": weights,
    "jousselme": lambda m, _: {"d": belief.jousselme(*m)},
    "Shafer discount": lambda m, given: m[0].discount(given["reliability"]),
    "contextual discount": lambda m, given: m[0].contextual_discount(given["beta"]),
    "least-squares contextual discounting on contour functions": fitted_discount,
}


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example["operation"])
def test_published_value(example):
    operation, given, printed = example["operation"], example["inputs"], example["printed"]
    if operation == "jousselme, keyed by n":
        found = numbered(growing_set(given))
    elif operation in OPERATIONS:
        found = OPERATIONS[operation](read(given), given)
    else:
        found = combine(read(given), operation)
    if isinstance(found, Mass):
        found = {name: found.mass(labels(name)) for name in printed}
    assert {name: found[name] for name in printed} == pytest.approx(
        printed, abs=example["tolerance"]
    )
