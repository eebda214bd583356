"""``evifuse fit``."""

from pathlib import Path
from typing import Annotated

from typer import Option

import evifuse
from evifuse.cli import options
from evifuse.cli.console import notice, print_json, progress_bar
from evifuse.evaluation.methods import DEFAULT_METHOD, FUSION_METHODS, fusion_method


def fit(
    data: options.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    label: options.Label = "label",
    group: options.Group = None,
    sensors: options.Sensors = None,
    ignore: options.Ignore = None,
    method: Annotated[
        str, Option("--method", metavar="|".join(FUSION_METHODS), help="The fusion method.")
    ] = DEFAULT_METHOD,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Fit a fusion method to a labelled table and save the model."""
    from evifuse.cli.reading import read_dataset
    from evifuse.io.output import check_destination

    chosen = fusion_method(method)
    check_destination(output, [data])
    dataset = read_dataset(data, label, group, sensors, ignore)
    with progress_bar(f"Fitting {chosen.title}"):
        model = chosen.fit(dataset, seed)
    evifuse.save(model, output)
    notice(f"Saved {chosen.title} to {output}.")
    if as_json:
        print_json({"model": str(output), "method": chosen.name, "data": dataset.summary()})
