"""``evifuse evaluate``."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

from typer import Option

from evifuse.cli import options
from evifuse.cli.console import plain_table, print_json, progress_bar, stdout
from evifuse.evaluation.methods import FUSION_METHODS

if TYPE_CHECKING:
    from evifuse.evaluation.comparison import Comparison


def evaluate(
    data: options.Data,
    label: options.Label = "label",
    group: options.Group = None,
    sensors: options.Sensors = None,
    ignore: options.Ignore = None,
    methods: Annotated[
        list[str] | None,
        Option("--method", metavar="|".join(FUSION_METHODS), help="Try only this; repeatable."),
    ] = None,
    folds: Annotated[int, Option("--folds", min=2, metavar="N", help="The number of folds.")] = 5,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Compare fusion methods with the best sensor and stock models."""
    from evifuse.cli.reading import read_dataset
    from evifuse.evaluation.comparison import compare

    dataset = read_dataset(data, label, group, sensors, ignore)
    with progress_bar("Cross-validating") as progress:
        comparison = compare(dataset, methods or FUSION_METHODS, folds, seed, progress)
    if as_json:
        print_json(comparison.as_dict())
    else:
        _show(comparison)


def _show(comparison: "Comparison") -> None:
    table = plain_table("Method", "Accuracy", "Spread", "Balanced accuracy")
    for score in comparison.scores:
        figures = (score.accuracy, score.spread, score.balanced_accuracy)
        table.add_row(score.method.title, *(f"{figure:.1%}" for figure in figures))
    grouped = ", groups kept whole" if (comparison.data.summary()["groups"] or 0) > 1 else ""
    stdout.print(f"Mean and standard deviation over {comparison.folds} folds{grouped}")
    stdout.print(table)
    chosen = Counter(sensor for score in comparison.scores for sensor in score.chosen_sensors)
    lines = [*comparison.caveats, "", comparison.verdict.text]
    if chosen:
        tally = ", ".join(f"{name} ({n} of {comparison.folds})" for name, n in chosen.most_common())
        lines.insert(0, f"Best single sensor in each fold's training rows: {tally}.")
    for line in lines:
        stdout.print(line, soft_wrap=not stdout.is_terminal)
