"""The last decision as one more source of evidence.

This is Page's cumulative sum test, with a threshold for each transition. At each decision,

    lead[k] = max(lead[k], 0) + evidence[k] - evidence[standing] - leak

and class k takes over once its lead passes `barriers[standing, k]`. Strong evidence does so at
once, so an alarm is not delayed. Weak evidence must persist, and for longer where training seldom
showed that transition. A hidden Markov filter flickers more for the same delay, because it reaches
an unlikely class by way of a third.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from evifuse.evidence.softmax import fit_sharpness, softmax
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import ordered_kernel
from evifuse.runtime.shapes import check_shapes
from evifuse.signals.schedule import Schedule

_FORGOTTEN = 256  # After so many steps without a decision, the last one says nothing.
_LEAST = 1e-6  # No class is impossible.
_HIGHEST = 12.0  # Of a barrier, in nats, so that sure evidence passes any within two decisions.
# Held-out rows choose how far to favour the rarer classes, the lowest barrier, and what the rarity
# of a transition adds to it. They are noisy, so each move from the first choice costs F1.
_CHOICES = (0.3, 0.0), (1.0, 0.3, 2.0, 4.0), (0.5, 0.0, 1.0, 2.0, 4.0)
_LEAK = 0.5  # In nats. Without it, a long run of close calls would add up to a change.
_MOVE_COST = 0.005
# Each change of class beyond this many for a true one costs so much F1.
_FLICKER, _FLICKER_COST = 1.1, 0.2


@dataclass(frozen=True)
class Filter:
    """The evidence for a class is its log probability plus `bias`.

    The answer is the softmax of `sharpness` times how far each class is from taking over.
    """

    bias: Floats
    barriers: Floats
    leak: float
    sharpness: float = 1.0
    least: float = _LEAST
    forgotten: int = _FORGOTTEN

    def __post_init__(self) -> None:
        check_shapes(self, bias="classes", barriers="classes classes")
        if not np.isfinite([*self.bias, *self.barriers.flat, self.leak, self.sharpness]).all():
            raise ValueError("the filter is not finite")

    @classmethod
    def fit(cls, schedule: Schedule, y: Ints, held_out: Floats, prior: Floats) -> "Filter":
        """Fit on labelled decisions, sorted by recording, and their held-out probabilities."""
        counts, goes_on = np.full((len(prior),) * 2, 0.1), ~schedule.first[1:]
        np.add.at(counts, (y[:-1], y[1:]), goes_on & (np.diff(y) != 0))
        rarity, logs = np.log(counts.max(1, keepdims=True) / counts), np.log(held_out + _LEAST)
        true_changes = np.count_nonzero(np.diff(y)[goes_on]) + 1

        def made(balance: float, lowest: float, for_rarity: float) -> "Filter":
            barriers = np.minimum(lowest + for_rarity * rarity, _HIGHEST)
            np.fill_diagonal(barriers, 0)
            return cls(-balance * np.log(prior), barriers, _LEAK)

        def loss(settings: tuple[float, ...]) -> float:
            tried = made(*settings)
            said = tried._margins(schedule, logs + tried.bias)[1]
            flicker = (np.count_nonzero(np.diff(said)[goes_on]) + 1) / true_changes
            moves = sum(value != own[0] for value, own in zip(settings, _CHOICES, strict=True))
            costs = _MOVE_COST * moves + _FLICKER_COST * max(flicker - _FLICKER, 0)
            return costs - macro_f1(y, said)

        best = made(*min(product(*_CHOICES), key=loss))
        return replace(
            best, sharpness=fit_sharpness(best._margins(schedule, logs + best.bias)[0], y)
        )

    def memory(self) -> Floats:
        """Each class's lead, the standing class, and the step of the last decision."""
        return np.zeros(len(self.bias) + 2)

    def evidence(self, proba: Floats, speaks: Bools) -> Floats:
        """What each decision says of each class, in nats. One with no sensor says nothing."""
        return np.ascontiguousarray((np.log(proba + self.least) + self.bias) * speaks[:, None])

    def __call__(
        self, schedule: Schedule, evidence: Floats, memory: Floats | None = None
    ) -> Floats:
        """The probabilities at each decision, from the past alone."""
        return softmax(self._margins(schedule, evidence, memory)[0], self.sharpness)

    def with_hindsight(self, first: Bools, evidence: Floats) -> tuple[Ints, Floats]:
        """The likeliest classes, where each change costs its barrier, and their probabilities.

        The decisions are those of whole recordings, sorted. `first` marks where each begins.
        """
        costs = self.barriers + 2 * self.leak * (self.barriers > 0)
        path = _viterbi(first, evidence, costs)
        proba = softmax(evidence - costs[path], self.sharpness)
        return path, proba[np.arange(len(path)), path]

    def _margins(
        self, schedule: Schedule, evidence: Floats, memory: Floats | None = None
    ) -> tuple[Floats, Ints]:
        if evidence.shape != (len(schedule.row), len(self.bias)):
            raise ValueError("the filter does not match the classes")
        if memory is None:
            memory = np.tile(self.memory(), (schedule.recording.max() + 1, 1))
        settings = self.barriers, float(self.leak), int(self.forgotten)
        return _test(schedule, np.ascontiguousarray(evidence), *settings, memory)


def macro_f1(y: Ints, said: Ints) -> float:
    """The mean F1 of the classes in `y`. scikit-learn's would take most of a filter's fit."""
    size = max(y.max(), said.max()) + 1
    true, claimed = np.bincount(y, minlength=size), np.bincount(said, minlength=size)
    hits = np.bincount(y[y == said], minlength=size)
    return float(np.mean(2 * hits[true > 0] / (true + claimed)[true > 0]))


@ordered_kernel
def _test(
    schedule: Schedule,
    evidence: Floats,
    barriers: Floats,
    leak: float,
    forgotten: int,
    memory: Floats,
) -> tuple[Floats, Ints]:
    """How far each class is from taking over, which is 0 for the standing class; and that class."""
    classes = evidence.shape[1]
    margins, chosen = np.empty_like(evidence), np.empty(len(evidence), np.int64)
    for d in range(len(evidence)):
        e = schedule.recording[d]
        afresh = schedule.first[d] or schedule.step[d] - memory[e, classes + 1] > forgotten
        standing = best = -1 if afresh else int(memory[e, classes])
        for k in range(classes):
            if not afresh:
                lead = max(memory[e, k], 0.0) + evidence[d, k] - evidence[d, standing] - leak
                memory[e, k] = lead
            passes = afresh or memory[e, k] > barriers[standing, k]
            if passes and (best == standing or evidence[d, k] > evidence[d, best]):
                best = k
        for k in range(classes):
            if best != standing:
                memory[e, k] = min(evidence[d, k] - evidence[d, best], 0.0)
            barrier = 0.0 if afresh else barriers[best, k]
            margins[d, k] = 0.0 if k == best else min(memory[e, k] - barrier, -1e-6)
        chosen[d] = memory[e, classes] = best
        if evidence[d].any():
            memory[e, classes + 1] = schedule.step[d]
        elif afresh:  # A class that was chosen on no evidence must not stand.
            memory[e, classes + 1] = -np.inf
    return margins, chosen


@ordered_kernel
def _viterbi(first: Bools, evidence: Floats, costs: Floats) -> Ints:
    count, classes = evidence.shape
    best, came_from = evidence.copy(), np.zeros((count, classes), np.int32)
    for d in range(1, count):
        for k in range(classes):
            source, most = k, best[d - 1, k]
            for j in range(classes):
                reached = best[d - 1, j] - (0.0 if first[d] else costs[j, k])
                if reached > most:
                    source, most = j, reached
            best[d, k], came_from[d, k] = best[d, k] + most, source
    path = np.full(count, best[-1].argmax())
    for d in range(count - 1, 0, -1):
        path[d - 1] = came_from[d, path[d]]
    return path
