"""``evifuse predict``."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from evifuse.cli import options
from evifuse.cli.console import notice, print_json, progress_bar


def predict(
    model: options.Model,
    data: options.Data,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write the CSV here, not to the screen."),
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add each sensor's health, opinion and contribution.")
    ] = False,
    coverage: Annotated[
        float | None,
        Option(metavar="P", help="Add a set that holds the true class at this rate, such as 0.9."),
    ] = None,
    error_rate: Annotated[
        float | None,
        Option(metavar="P", help="Leave rows undecided to keep to this error rate, such as 0.05."),
    ] = None,
    trust: options.Trust = "",
    as_json: options.Json = False,
) -> None:
    """Classify each row of a table with a saved model."""
    from evifuse.cli.reading import read_model, read_table
    from evifuse.evaluation.predictions import prediction_table
    from evifuse.io.output import check_destination, write_csv
    from evifuse.io.roles import readings_for

    if output == Path("-"):
        output = None
    if output is not None:
        if as_json:
            raise BadParameter("--json prints to standard output, so it cannot go with --output")
        check_destination(output, [model, data])
    fitted = read_model(model, trust)
    readings, notes = readings_for(fitted, read_table(data))
    for note in notes:
        notice(note)
    with progress_bar("Predicting") as progress:
        predictions = prediction_table(
            fitted, readings, progress, explain=explain, coverage=coverage, error_rate=error_rate
        )
    if as_json:
        print_json(predictions.to_dicts())
    else:
        write_csv(predictions, output)
    if undecided := predictions["prediction"].null_count():
        notice(f"Undecided: {undecided:,} of {predictions.height:,} rows; see the column 'reason'.")
    if output is not None:
        notice(f"Wrote {predictions.height:,} predictions to {output}.")
