"""``evifuse inspect``."""

from typing import Any

from evifuse.cli import options
from evifuse.cli.console import plain_table, print_json, stdout
from evifuse.prediction.description import describe, glitch_notes
from evifuse.prediction.habits import habit_lines, time_lines


def inspect(model: options.Model, trust: options.Trust = "", as_json: options.Json = False) -> None:
    """Show a saved model's settings, classes and sensors."""
    from evifuse.cli.reading import read_model

    description = describe(read_model(model, trust))
    if as_json:
        print_json(description)
    else:
        _show(description)


def _show(description: dict[str, Any]) -> None:
    from evifuse.io.tables.missing import by_value, show
    from evifuse.io.tables.table import list_names

    settings = ", ".join(f"{name}={value}" for name, value in description["settings"].items())
    stdout.print(f"Model: {description['model']}")
    stdout.print(f"Settings: {settings}")
    for name, value in description["tuned"].items():
        stdout.print(f"Chosen in training: {name}={value}")
    if description["classes"]:
        stdout.print(f"Classes: {', '.join(description['classes'])}")
    if description["rows_used"]:
        stdout.print(f"Fitted on {description['rows_used']:,} rows")
    if sources := description["sources"]:
        weights = ", ".join(f"{name} {weight:.2f}" for name, weight in sources.items())
        stdout.print(f"Weights of the stack's members: {weights}")
    for duplicates in description["duplicates"]:
        stdout.print(f"Duplicates, counted once: {', '.join(duplicates)}")
    for value, columns in by_value(description["missing_values"]).items():
        stdout.print(f"No reading: {show(value)} in {list_names(columns)}")
    if units := description["units"]:
        stdout.print(f"Units: {', '.join(f'{name} in {unit}' for name, unit in units.items())}")
    for line in glitch_notes(description):
        stdout.print(line)
    sensors = description["sensors"]
    figures = dict.fromkeys(name for sensor in sensors.values() for name in sensor["learned"])
    headers = (name.replace("_", " ") for name in figures)
    table = plain_table("sensor", "columns", *headers)
    for name, sensor in sensors.items():
        learned = (sensor["learned"].get(figure, float("nan")) for figure in figures)
        table.add_row(str(name), str(len(sensor["columns"])), *(f"{x:.4g}" for x in learned))
    if sensors:
        stdout.print(table)
    if "habits" in description:
        for line in time_lines(description) + habit_lines(description):
            stdout.print(line)
