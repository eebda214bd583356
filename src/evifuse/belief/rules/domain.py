"""What the sources must be like for a rule to be defined."""

import numpy as np

from evifuse.belief.engines.sources import Fused, Sources, masses_on
from evifuse.runtime.arrays import Bools


class UndefinedRuleError(ValueError):
    """The rule is not defined on one of the sources.

    Attributes
    ----------
    source : int
        The position of that source.
    cause : str
        What is wrong with it, as words that can follow its name.
    """

    def __init__(self, message: str, source: int = 0, cause: str = "") -> None:
        super().__init__(message)
        self.source = source
        self.cause = cause


def require_ignorance(sources: Sources, rule: str) -> None:
    """Refuse a dogmatic source. A subnormal float counts as zero: ratios to it overflow."""
    faulty = masses_on(sources, sources.layout.masks[-1]) < np.finfo(np.float64).tiny
    _refuse(sources, faulty, rule, "has no mass on the whole frame; discount it first")


def require_subnormal(sources: Sources, rule: str) -> None:
    """Refuse a source with no mass on the empty set."""
    cause = "has no mass on the empty set; use the disjunctive rule"
    _refuse(sources, masses_on(sources, 0) == 0, rule, cause)


def require_normal(sources: Sources, rule: str) -> None:
    """Refuse a source with mass on the empty set."""
    if sources.layout.masks[0] == 0:
        cause = "has mass on the empty set; normalise it first"
        _refuse(sources, masses_on(sources, 0) > 0, rule, cause)


def vacuous_where_empty(sources: Sources, fused: Fused) -> Fused:
    """Write ignorance in the rows that keep no source."""
    if sources.kept.size or not sources.count:
        rows = np.flatnonzero(sources.kept_counts() == 0)
        fused.values[:, rows] = 0
        fused.values[-1, rows] = 1
    return fused


def _refuse(sources: Sources, faulty: Bools, rule: str, cause: str) -> None:
    if sources.kept.size:
        faulty &= sources.kept
    if faulty.any():
        source, row = np.argwhere(faulty)[0].tolist()
        place = f" in row {row}" if sources.rows > 1 else ""
        raise UndefinedRuleError(
            f"{rule} is undefined: source {source}{place} {cause}", source, cause
        )
