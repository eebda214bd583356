"""The batch operations that belief_speed.py times: each one's input, our call and the peer's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil

import numpy as np
import torch
import torchbelief as tb
from Dempster_Shafer_utils import Dempster_layer
from torchbelief import corrections, decision, learning, transforms

from evifuse import belief
from evifuse.belief import Frame, Mass, combine, one_pass


@dataclass
class Case:
    """`ours` takes the sources as masses, and `theirs` takes a tensor and the peer's frame."""

    operation: str
    kind: str
    classes: int
    sources: int
    rows: int
    ours: Callable
    theirs: Callable | None = None  # Without it, ecolaf's Dempster layer.
    floor: int = 0  # The least speed-up. Only the rules have one, on large batches.
    stacked: bool = False
    atol: float = 1e-9

    @property
    def name(self):
        sources = f" x {self.sources}{' stacked' * self.stacked}" * (self.sources > 1)
        peer = "" if self.theirs else " (ecolaf)"
        return f"{self.operation}, {self.kind} {self.classes}{sources}{peer}"

    @cached_property
    def frame(self):
        return Frame(range(self.classes))

    def draw(self):
        """Random masses of shape (sources, rows, columns). Each row has a nesting of its own."""
        rng, shape = np.random.default_rng(0), (self.sources, self.rows)
        if self.kind == "singletons":
            return rng.dirichlet(np.ones(self.classes + 1), shape)
        masses = np.zeros((*shape, 2**self.classes))
        if self.kind == "nested":
            chains = (1 << rng.random((*shape, self.classes)).argsort()).cumsum(axis=-1)
            np.put_along_axis(masses, chains, rng.dirichlet(np.ones(self.classes), shape), -1)
        else:
            first = 0 if self.kind == "subnormal" else 1
            masses[..., first:] = rng.dirichlet(np.ones(2**self.classes - first), shape)
        return masses

    def build(self, array):
        make = Mass.from_singletons if self.kind == "singletons" else Mass.from_dense
        if self.stacked:
            return make(self.frame, array)
        return [make(self.frame, source) for source in array]

    def peer(self, array):
        """The peer's call."""
        if self.theirs is None:
            own, layer = array.transpose(2, 0, 1).copy()[None, :, :, None], Dempster_layer()
            return lambda: layer(torch.from_numpy(own)).numpy()[0, :, 0].T
        if self.kind == "singletons":
            array = Mass.from_singletons(self.frame, array).as_dense().copy()
        frame = tb.Frame(self.classes)
        return lambda: self.theirs(torch.from_numpy(array), frame).numpy()

    def comparable(self, result):
        if not isinstance(result, Mass):
            return result
        return result.as_dense() if self.theirs else result.as_singletons()


class Decombination(Case):
    def draw(self):
        """The first source is a combination that holds the second."""
        masses = super().draw()
        masses[0] = combine(self.build(masses), "conjunctive").as_dense()
        return masses


class Inversion(Case):
    """From the form that the operation names, which `from_function` checks and never keeps."""

    def draw(self):
        masses = Mass.from_dense(self.frame, super().draw())
        return masses.as_function(self.operation.removeprefix("from "))

    def build(self, array):
        return self.frame, self.operation.removeprefix("from "), array[0]


class OnePass(Case):
    """`ours` takes the frame and the array, and makes no copy."""

    @property
    def name(self):
        return f"{super().name}, one pass"

    def build(self, array):
        return self.frame, array if self.stacked else array[0]


def cautious(masses, frame):
    """Through the weights: the peer's own fold normalises, and clamps small commonalities."""
    return tb.from_conjunctive_weights(tb.conjunctive_weights(masses, frame).amin(0), frame)


def rule(name):
    theirs = {
        "average": lambda m, _: tb.average(m.transpose(0, 1)),
        "cautious": cautious,
        "bold": lambda m, frame: cautious(m.flip(-1), frame).flip(-1),
    }.get(name, lambda m, frame: tb.combine(list(m), frame, name)[0])
    return partial(combine, rule=name), theirs


def on_one_source(call):
    return lambda sources, *frame: call(sources[0], *frame)


def dempster_cases():
    # ecolaf adds 1e-10 to every plausibility, and torchbelief subtracts its way to small masses.
    ecolaf = partial(Case, "dempster", "singletons", ours=combine, floor=5, atol=1e-5)
    for classes, sources, rows in [
        (3, 8, 1000),
        (3, 2, 200_000),
        (3, 8, 100_000),
        (4, 16, 50_000),
        (10, 8, 1000),
        (10, 8, 50_000),
        (50, 2, 20_000),
        (50, 8, 1000),
        (50, 8, 10_000),
    ]:
        yield ecolaf(classes, sources, rows, stacked=True, floor=5 if rows > 1000 else 0)
    yield ecolaf(3, 8, 100_000)
    for kind, classes, sources, rows, stacked in [
        ("dense", 4, 8, 20_000, True),
        ("dense", 4, 2, 50_000, False),
        ("dense", 5, 8, 10_000, True),
        ("dense", 8, 8, 1000, True),
        ("dense", 10, 2, 1000, False),
        ("dense", 12, 8, 64, True),
        ("nested", 8, 8, 1000, True),
        ("nested", 10, 8, 250, False),
        ("nested", 12, 8, 64, True),
    ]:
        floor = 20 if classes <= 5 else 10
        yield Case("dempster", kind, classes, sources, rows, *rule("dempster"), floor, stacked)


def rule_cases():
    """The peer folds some rules pairwise, which is another rule, so those get two sources."""
    small = [("singletons", 3, 20_000), ("dense", 4, 10_000)]
    for name in ("conjunctive", "disjunctive", "yager", "cautious", "murphy"):
        sources = 2 if name == "yager" else 4
        for kind, classes, rows in [*small, ("dense", 10, 200)]:
            yield Case(name, kind, classes, sources, rows, *rule(name), floor=2)
    for name in ("dubois_prade", "pcr5"):
        for kind, classes, rows in [*small, ("dense", 8, 50)]:
            yield Case(name, kind, classes, 2, rows, *rule(name), floor=2)
    for kind, classes, rows in [("singletons", 3, 5000), ("dense", 4, 500)]:
        yield Case("pcr6", kind, classes, 3, rows, *rule("pcr6"), floor=2)
    decombine = (
        lambda m: m[0].decombine(m[1], "conjunctive"),
        lambda m, f: tb.decombine_conjunctive(*m, f),
    )
    for classes, rows in [(4, 20_000), (10, 300)]:
        yield Case("bold", "subnormal", classes, 4, rows, *rule("bold"), floor=2)
        yield Case("average", "dense", classes, 8, rows, *rule("average"), stacked=True)
        yield Decombination("decombine", "dense", classes, 2, rows, *decombine)


def one_source_calls(kind, classes, rows):
    """By name, our call on a mass and the peer's on a tensor and a frame."""
    rng = np.random.default_rng(0)
    shares, costs = rng.random(classes), rng.random((classes, classes))
    labels = rng.integers(classes, size=rows)
    beta, utility, truth = map(torch.tensor, (shares, -costs.T, labels))
    calls = {
        "condition": (lambda m: m.condition((0, 1)), lambda m, f: tb.condition(m, 3, f)[0]),
        "discount": (lambda m: m.discount(0.8), lambda m, f: corrections.discount(m, 0.8, f)),
        "contextual_discount": (
            lambda m: m.contextual_discount(shares),
            lambda m, f: corrections.contextual_discount(m, beta, f),
        ),
        "contextual_reinforce": (
            lambda m: m.contextual_reinforce(shares),
            lambda m, f: corrections.contextual_reinforce(m, beta, f),
        ),
        "fit_contextual_discount": (
            lambda m: belief.fit_contextual_discount(m, labels),
            lambda m, f: learning.fit_contextual(m, truth, f)[0],
        ),
        "pignistic": (Mass.pignistic, decision.pignistic),
        "plausibility_transform": (belief.plausibility_transform, decision.plausibility_transform),
        "nonspecificity": (belief.nonspecificity, decision.nonspecificity),
        "deng_entropy": (belief.deng_entropy, decision.deng_entropy),
        "interval_dominance": (belief.interval_dominance, decision.strong_dominance),
        "hurwicz": (
            lambda m: belief.decide(m, "hurwicz", costs=costs),
            lambda m, f: decision.decide(m, utility, f, "hurwicz"),
        ),
    }
    if kind == "dense":
        calls["as weights"] = (
            lambda m: m.as_function("conjunctive_weight"),
            lambda m, f: tb.conjunctive_weights(m, f).exp(),
        )
        for form in ("belief", "plausibility", "commonality"):
            calls[f"as {form}"] = partial(Mass.as_function, form=form), getattr(transforms, form)
    return calls


def toolbox_cases(scale):
    pairs = {
        "jousselme": (lambda m: belief.jousselme(*m), lambda m, f: tb.jousselme_distance(*m, f)),
        "conflict": (belief.conflict, lambda m, f: tb.conflict(*m, f)),
    }
    for kind, classes, rows in [
        ("singletons", 3, ceil(scale * 100_000)),
        ("dense", 4, ceil(scale * 50_000)),
        ("dense", 10, ceil(scale * 1000)),
    ]:
        for name, both in pairs.items():
            yield Case(name, kind, classes, 2, rows, *both)
        for name, both in one_source_calls(kind, classes, rows).items():
            yield Case(name, kind, classes, 1, rows, *map(on_one_source, both))
        for form in ("belief", "plausibility", "commonality") if kind == "dense" else ():
            undo = on_one_source(getattr(transforms, f"mass_from_{form}"))
            yield Inversion(
                f"from {form}", kind, classes, 1, rows, lambda x: Mass.from_function(*x), undo
            )


def one_pass_cases():
    """The sizes are those of the same operations through a `Mass`."""
    for classes, rows in [(4, 20_000), (10, 300)]:
        calls = lambda x: one_pass.average(*x), rule("average")[1]
        yield OnePass("average", "dense", classes, 8, rows, *calls, stacked=True)
    for classes, rows in [(4, 50_000), (10, 1000)]:
        for name, ours in [
            ("discount", lambda x: one_pass.discount(*x, 0.8)),
            ("nonspecificity", lambda x: one_pass.nonspecificity(*x)),
        ]:
            theirs = on_one_source(one_source_calls("dense", classes, rows)[name][1])
            yield OnePass(name, "dense", classes, 1, rows, ours, theirs)


def batch_cases(scale=1):
    """The peer is torchbelief unless the name says otherwise."""
    sized = [*dempster_cases(), *rule_cases(), *one_pass_cases()]
    return [*(replace(case, rows=ceil(scale * case.rows)) for case in sized), *toolbox_cases(scale)]
