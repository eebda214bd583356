"""Combining masses, conditioning them, and measuring how they disagree."""

import math
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, NDArray

from evifuse.belief.broadcasting import batch_shape
from evifuse.belief.container import common_frame, require_mass
from evifuse.belief.engines import comparing
from evifuse.belief.engines.sources import Sources
from evifuse.belief.engines.splitting import fuse_in_parts, measure_in_parts
from evifuse.belief.errors import TotalConflictError, name_rows
from evifuse.belief.frame import Frame
from evifuse.belief.mass import Mass
from evifuse.belief.rules import dempster
from evifuse.belief.rules.registry import RULES
from evifuse.belief.validation import as_floats
from evifuse.runtime.arrays import Floats

_MANY_SETS = 2**10


def combine(
    sources: Mass | Iterable[Mass],
    rule: str = "dempster",
    *,
    axis: int = 0,
    weights: ArrayLike | None = None,
    where: ArrayLike | None = None,
    on_conflict: Literal["raise", "ignorance"] = "raise",
) -> Mass:
    """Fuse several sources into one mass for each row.

    Parameters
    ----------
    sources : sequence of Mass, or Mass
        Masses on one frame, whose batch shapes broadcast; or one batch with an axis of sources.
    rule : str
        A name in `RULES`.
    axis : int
        The batch axis that runs over the sources, if `sources` is one `Mass`.
    weights : array_like of shape (..., n_sources), optional
        Non-negative weights for a weighted rule, renormalised over the sources kept.
    where : array_like of bool, shape (..., n_sources), optional
        False leaves that source out of that row. A row with no source, or no weight, is vacuous.
    on_conflict : {"raise", "ignorance"}
        What becomes of a row in which the sources rule out every class.

    Returns
    -------
    Mass
        With the batch shape of one source.

    Raises
    ------
    TotalConflictError
        Naming the rows, unless `on_conflict="ignorance"`.
    """
    if not isinstance(rule, str) or rule not in RULES:
        raise ValueError(f"unknown rule {rule!r}; choose from {', '.join(RULES)}")
    if on_conflict not in ("raise", "ignorance"):
        raise ValueError(f"on_conflict must be 'raise' or 'ignorance', not {on_conflict!r}")
    plain = rule == "dempster" and weights is None and where is None
    if plain and isinstance(sources, (list, tuple)) and len(sources) == 2:
        a, b = sources
        if type(a) is Mass and type(b) is Mass and (pair := dempster.pair(a, b)):
            return Mass(a.frame, *pair)
    frame, shape, gathered = _gather(sources, axis, where)
    if weights is None:
        layout, values, conflicting = fuse_in_parts(RULES[rule].fuse, gathered)
    elif RULES[rule].weighted:
        table = _per_source(_checked_weights(weights), "weights", shape, gathered.count)
        layout, values, conflicting = fuse_in_parts(RULES[rule].fuse, gathered, table)
    else:
        raise ValueError(f"the rule {rule!r} takes no weights; discount the sources instead")
    if len(conflicting) and on_conflict == "raise":
        raise TotalConflictError(
            f"total conflict{name_rows(conflicting, shape)}: the sources rule out every class; "
            "discount them, or pass on_conflict='ignorance'"
        )
    return Mass(frame, layout, values.T.reshape(*shape, layout.size))


def condition(
    mass: Mass,
    classes: object,
    *,
    normalise: bool = True,
    on_conflict: Literal["raise", "ignorance"] = "raise",
) -> Mass:
    """Given that the truth is among `classes`, B, move each m(A) to A & B.

    Parameters
    ----------
    mass : Mass
    classes : label or collection of labels
    normalise : bool
        Whether to divide by Pl(B), as Dempster's rule does, or leave the rest on the empty set.
    on_conflict : {"raise", "ignorance"}
        What becomes of a row in which Pl(B) is 0, when normalising.

    Returns
    -------
    Mass
        With the shape of `mass`.
    """
    require_mass(mass)
    return mass.condition(classes, normalise=normalise, on_conflict=on_conflict)


def decombine(mass: Mass, other: Mass, rule: str = "dempster") -> Mass:
    """Return the mass that, combined with `other` under `rule`, gives `mass`.

    Its commonalities are q / q_other; under the disjunctive rule, its implicabilities b / b_other.

    Parameters
    ----------
    mass, other : Mass
        Their batch shapes broadcast. `other` needs mass on the whole frame or, under the
        disjunctive rule, on the empty set; otherwise the answer is not unique.
    rule : {"dempster", "conjunctive", "disjunctive"}

    Raises
    ------
    ValueError
        Naming the rows in which `other` is not part of `mass`, so that a mass would be negative.
    """
    require_mass(mass)
    return mass.decombine(other, rule)


def conflict(
    sources: Mass | Iterable[Mass], *, axis: int = 0, where: ArrayLike | None = None
) -> Floats:
    """K, the sum of the products m1(A1) ... mn(An) whose sets have no class in common.

    The arguments are those of `combine`. The result has the batch shape of one source.
    """
    _, shape, gathered = _gather(sources, axis, where)
    return measure_in_parts(dempster.conflict, gathered).reshape(shape)[()]


def jousselme(a: Mass, b: Mass) -> Floats:
    """Jousselme's distance, from 0 to 1, with the batch shape to which the two broadcast.

    It is sqrt((a - b)' D (a - b) / 2), where D(A, B) = |A & B| / |A | B|.
    """
    _, shape, gathered = _gather([a, b], 0, None)
    return measure_in_parts(comparing.between, gathered).reshape(shape)[()]


def support(
    sources: Mass | Iterable[Mass], *, axis: int = 0, where: ArrayLike | None = None
) -> Floats:
    """Deng's support: for each source, the sum of 1 - `jousselme` to every other source.

    The arguments are those of `combine`. The result has shape (..., n_sources), and is 0 for a
    source that is left out or alone.
    """
    _, shape, gathered = _gather(sources, axis, where)
    return measure_in_parts(comparing.support, gathered).T.reshape(*shape, gathered.count)


def _gather(
    sources: Mass | Iterable[Mass], axis: int, where: ArrayLike | None
) -> tuple[Frame, tuple[int, ...], Sources]:
    """Return the frame, the result's batch shape, and the sources as the rules take them."""
    if isinstance(sources, Mass):
        if not sources.shape:
            raise ValueError("a single mass has no axis of sources; pass a list of masses")
        frame, batch_axes = sources.frame, len(sources.shape)
        axis = normalize_axis_index(axis, batch_axes)
        values = sources.values.transpose(axis, -1, *range(axis), *range(axis + 1, batch_axes))
        shape = values.shape[2:]
        gathered = Sources([(sources.layout, values.reshape(*values.shape[:2], math.prod(shape)))])
    else:
        if not isinstance(sources, Iterable):
            require_mass(sources, "sources")
        masses = list(sources)
        frame = common_frame(masses)
        shape = batch_shape(*(mass.shape for mass in masses))
        gathered = Sources.listed(masses, shape)
    if gathered.layout.kind == "sparse" and gathered.layout.size > _MANY_SETS:
        gathered = gathered.trimmed()  # Rows cut from a batch still carry the other rows' sets.
    if where is not None:
        mask = np.asarray(where)
        if mask.dtype != np.bool_:
            raise ValueError(f"where must hold booleans, not {mask.dtype.name}")
        table = _per_source(mask, "where", shape, gathered.count)
        if np.count_nonzero(mask) < mask.size:
            gathered.kept = table
    return frame, shape, gathered


def _per_source(array: NDArray[Any], name: str, shape: tuple[int, ...], count: int) -> NDArray[Any]:
    """Broadcast to (*shape, count), and return it as (count, rows)."""
    wanted = (*shape, count)
    if array.shape != wanted:
        try:
            array = np.broadcast_to(array, wanted)
        except ValueError:
            raise ValueError(
                f"{name} has shape {array.shape}, which does not broadcast to {wanted}; "
                f"its last axis runs over the {count} sources"
            ) from None
    return array.reshape(math.prod(shape), count).T


def _checked_weights(weights: ArrayLike) -> Floats:
    values = as_floats(weights, "weights")
    largest = values.max(initial=0)
    if not (values.min(initial=0) >= 0 and largest < np.inf):
        place = np.argwhere(~((values >= 0) & (values < np.inf)))[0].tolist()
        raise ValueError(
            f"weights must be finite and not negative, but weights{place} is {values[*place]}"
        )
    return values / largest if largest > 1e100 else values  # Their sum must not overflow.
