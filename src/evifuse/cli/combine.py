"""``evifuse combine``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from evifuse.cli import options
from evifuse.cli.console import notice, plain_table, print_json, stdout

_SETS_SHOWN = 8


@options.reads_tables
def combine(
    file: Annotated[Path, Argument(metavar="FILE", help="Experts' masses, as JSON or a table.")],
    rule: Annotated[
        str,
        Option("--rule", metavar="RULE", help="One rule, such as dempster or pcr6, or all."),
    ] = "all",
    weights: Annotated[
        list[float] | None,
        Option(
            "--weight",
            metavar="W",
            help="For the rules that take weights. Give one for each expert, in the file's order.",
        ),
    ] = None,
    as_json: options.Json = False,
    reading: options.ReadOptions = options.AUTOMATIC,
) -> None:
    """Combine experts' masses under one rule, or under all rules side by side."""
    from evifuse.evaluation.panel import compare_rules
    from evifuse.io.experts import read_experts

    experts = read_experts(file, reading, notice)
    report = compare_rules(experts, None if rule == "all" else rule, weights or None)
    if as_json:
        print_json(report)
        return
    stdout.print(f"Experts: {', '.join(report['experts'])}")
    stdout.print(f"Classes: {', '.join(report['frame'])}")
    clash = report["conflict"]
    stdout.print(f"Conflict: {'too large to compute' if clash is None else f'{clash:.6g}'}")
    if rule == "all":
        _show_all(report["rules"])
    else:
        _show_one(report["rules"][rule])


def _show_one(result: dict[str, Any]) -> None:
    stdout.print(f"Decision: {_decision(result)}")
    table = plain_table("set", "mass")
    for name, mass in result["masses"].items():
        table.add_row(name, f"{mass:.6g}")
    stdout.print(table)
    table = plain_table("class", "belief", "pignistic", "plausibility")
    for label, figures in result["classes"].items():
        table.add_row(label, *("-" if x is None else f"{x:.6g}" for x in figures.values()))
    stdout.print(table)


def _show_all(results: dict[str, dict[str, Any]]) -> None:
    table = plain_table("rule", "decision", "masses")
    for column in table.columns:
        column.justify = "left"
    for rule, result in results.items():
        if "error" in result:
            table.add_row(rule, "-", result["error"])
            continue
        shown = [f"{name}={mass:.4g}" for name, mass in result["masses"].items()]
        if len(shown) > _SETS_SHOWN:
            shown[_SETS_SHOWN:] = [f"and {len(shown) - _SETS_SHOWN:,} lighter"]
        table.add_row(rule, _decision(result), "  ".join(shown))
    stdout.print(table)


def _decision(result: dict[str, Any]) -> str:
    return " or ".join(result["decision"]) or "none"
