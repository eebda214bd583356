"""Conversions, corrections, measures and decisions beside torchbelief, and k-NN beside its peers.

    python benchmarks/toolbox_speed.py [WORD]    # only the cases whose names hold the word

Both sides get the same threads, and their results must agree. "built" is our speed-up on a mass
that exists. "array" adds validating and copying the input, which the peer does not do.
"""

import sys

import numpy as np
import torch
import torchbelief as tb
from evtools.classifiers.eknn import EkNN
from sklearn.datasets import make_classification
from timing import best_seconds
from torchbelief import corrections, decision, layers, learning, metrics, transforms

from evifuse import EvidentialKNNClassifier, Frame, Mass, belief
from evifuse.runtime.threads import thread_count

SIZES = [("singletons", 3, 400_000), ("dense", 4, 200_000), ("dense", 10, 3_000)]
WORD = "".join(sys.argv[1:2])


def cases(mass, rng):
    """Name, our call on a mass, and the peer's call."""
    frame, f = mass.frame, tb.Frame(len(mass.frame))
    m = torch.tensor(mass.as_dense())
    shares, costs = rng.random(f.n), rng.random((f.n, f.n))
    labels = rng.integers(f.n, size=len(mass))
    beta, utility, truth = map(torch.tensor, (shares, -costs.T, labels))
    yield "discount", lambda x: x.discount(0.8), lambda: corrections.discount(m, 0.8, f)
    for name in ("contextual_discount", "contextual_reinforce"):
        yield (
            name,
            lambda x, name=name: getattr(x, name)(shares),
            lambda name=name: getattr(corrections, name)(m, beta, f),
        )
    yield (
        "fit_contextual_discount",
        lambda x: belief.fit_contextual_discount(x, labels),
        lambda: learning.fit_contextual(m, truth, f)[0],
    )
    yield "pignistic", Mass.pignistic, lambda: decision.pignistic(m, f)
    for ours, theirs in [
        (belief.plausibility_transform, decision.plausibility_transform),
        (belief.nonspecificity, decision.nonspecificity),
        (belief.deng_entropy, decision.deng_entropy),
        (belief.interval_dominance, decision.strong_dominance),
    ]:
        yield ours.__name__, ours, lambda theirs=theirs: theirs(m, f)
    yield (
        "decide hurwicz",
        lambda x: belief.decide(x, "hurwicz", costs=costs),
        lambda: decision.decide(m, utility, f, "hurwicz"),
    )
    if mass.layout.kind != "dense":
        sets = belief.interval_dominance(mass)
        chosen = torch.tensor(sets)
        yield "u65", lambda _: belief.u65(sets, labels), lambda: metrics.u65(chosen, truth)
        return
    for form in ("belief", "plausibility", "commonality"):
        yield (
            f"as {form}",
            lambda x, form=form: x.as_function(form),
            lambda form=form: getattr(transforms, form)(m, f),
        )
        values = mass.as_function(form)
        tensor, undo = torch.tensor(values), getattr(transforms, f"mass_from_{form}")
        yield (
            f"from {form}",
            lambda _, form=form, values=values: Mass.from_function(frame, form, values),
            lambda tensor=tensor, undo=undo: undo(tensor, f),
        )


def time_masses(kind, classes, rows):
    rng, frame = np.random.default_rng(0), Frame(range(classes))
    build = getattr(Mass, f"from_{kind}")
    array = rng.dirichlet(np.ones(classes + 1 if kind == "singletons" else 2**classes), rows)
    if kind == "dense":
        array[:, -1] += array[:, 0]
        array[:, 0] = 0
    mass = build(frame, array)
    for name, ours, theirs in cases(mass, rng):
        if WORD not in name:
            continue
        found = ours(mass)
        found = found.as_dense() if isinstance(found, Mass) else found
        np.testing.assert_allclose(found, theirs(), atol=1e-6, err_msg=name)
        # These start from an array that they check themselves.
        own_input = name.startswith(("from", "u65"))
        built, whole, peer = best_seconds(
            lambda ours=ours: ours(mass),
            lambda ours=ours, own=own_input: ours(mass if own else build(frame, array)),
            theirs,
            budget=0.05,
        )
        print(
            f"{name:25}{kind:11}{classes:3}{built / rows * 1e9:10,.1f}{peer / rows * 1e9:10,.1f}"
            f"{peer / built:7.1f}x{peer / whole:7.1f}x"
        )


def time_neighbours(rows, width):
    X, y = make_classification(
        2 * rows, width, n_informative=3, n_redundant=0, n_classes=3, random_state=0
    )
    train, labels, test = X[:rows], y[:rows], X[rows:]
    for tuned in (False, True):
        model, peer = EvidentialKNNClassifier(optimise=tuned, scale=None), EkNN(5, optimize=tuned)
        ours, theirs = best_seconds(
            lambda model=model: model.fit(train, labels).predict(test),
            lambda peer=peer: peer.fit(train, labels).predict(test),
            budget=0.05,
        )
        right = [np.mean(each.predict(test) == y[rows:]) for each in (model, peer)]
        print(
            f"k-NN fit and predict, {rows:,} x {width}, optimise={tuned}: {ours * 1e3:.1f} ms, "
            f"{theirs / ours:.1f}x evtools; accuracy {right[0]:.3f} against {right[1]:.3f}"
        )
    head = layers.EkNNHead(tb.Frame(3), torch.tensor(train), torch.tensor(labels))
    queries = torch.tensor(test)
    with torch.no_grad():
        ours, theirs = best_seconds(
            lambda: model.predict_mass(test), lambda: head(queries), budget=0.05
        )
    print(f"k-NN masses, {rows:,} x {width}: {ours * 1e3:.1f} ms, {theirs / ours:.1f}x torchbelief")


if __name__ == "__main__":
    torch.set_num_threads(thread_count())
    print(f"{'ns a row':39}{'ours':>10}{'peer':>10}{'built':>8}{'array':>8}")
    for size in SIZES:
        time_masses(*size)
    if WORD in "k-NN":
        time_neighbours(3000, 4)
        time_neighbours(2000, 30)
