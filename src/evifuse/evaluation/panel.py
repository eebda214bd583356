"""What the rules make of a panel of experts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from evifuse.belief import RULES, Mass, TooLargeError, TotalConflictError, combine, conflict
from evifuse.belief.rules.domain import UndefinedRuleError
from evifuse.io.experts import set_name
from evifuse.runtime.checks import check_choice

_TIE = 1e-12


def compare_rules(
    experts: Mapping[str, Mass], rule: str | None = None, weights: Sequence[float] | None = None
) -> dict[str, Any]:
    """Report the conflict, and the result of one rule or, by default, of each.

    Among all rules, one that has no result gives its reason as "error", and only those that take
    weights use them. Alone, such a rule raises a ValueError.
    """
    if rule is not None:
        check_choice("the rule", rule, RULES)
    if weights is not None and len(weights) != len(experts):
        raise ValueError(f"{len(experts)} experts need as many weights, not {len(weights)}")
    results = {
        name: _result(experts, name, weights if rule or RULES[name].weighted else None)
        for name in ([rule] if rule else RULES)
    }
    if rule and "error" in results[rule]:
        raise ValueError(f"{rule}: {results[rule]['error']}")
    masses, clash = list(experts.values()), None
    with suppress(TooLargeError):
        clash = float(conflict(masses))
    frame = masses[0].frame.labels
    return {"frame": frame, "experts": list(experts), "conflict": clash, "rules": results}


def _result(
    experts: Mapping[str, Mass], rule: str, weights: Sequence[float] | None
) -> dict[str, Any]:
    try:
        return _describe(combine(experts.values(), rule, weights=weights))
    except UndefinedRuleError as error:
        return {"error": f"undefined, as expert {list(experts)[error.source]!r} {error.cause}"}
    except TotalConflictError:
        return {"error": "undefined, as the experts together rule out every class"}
    except TooLargeError as error:
        return {"error": f"too large, as {error}"}


def _describe(fused: Mass) -> dict[str, Any]:
    """The masses, heaviest first, and the classes of greatest pignistic probability."""
    heaviest = sorted(fused.as_dict().items(), key=lambda item: -item[1])
    chances: list[Any] = [None] * len(fused.frame)
    decision = []
    with suppress(TotalConflictError):
        chances = fused.pignistic().tolist()
        best = max(chances) - _TIE
        decision = [label for label, p in zip(fused.frame, chances, strict=True) if p >= best]
    figures = zip(
        fused.frame, fused.class_beliefs(), chances, fused.class_plausibilities(), strict=True
    )
    return {
        "masses": {set_name(fused.frame, labels): mass for labels, mass in heaviest},
        "classes": {
            label: {"belief": belief, "pignistic": chance, "plausibility": plausibility}
            for label, belief, chance, plausibility in figures
        },
        "decision": decision,
    }
