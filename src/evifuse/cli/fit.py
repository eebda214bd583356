"""``evifuse fit``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

import evifuse
from evifuse.cli import cluster_options, options, time_options
from evifuse.cli.console import notice, print_json, progress_bar
from evifuse.methods.catalogue import DEFAULT_METHOD, FUSION_METHODS, fusion_method
from evifuse.prediction.description import describe, glitch_notes


@options.reads_tables
@time_options.reads_recordings
def fit(
    data: options.Files,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    label: options.Label = "label",
    group: options.Group = None,
    sensors: options.Sensors = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    missing: options.Missing = None,
    method: Annotated[
        str, Option("--method", metavar="|".join(FUSION_METHODS), help="The fusion method.")
    ] = DEFAULT_METHOD,
    decision_level: Annotated[
        bool,
        Option(
            "--decision-level", help="Fuse only what each sensor says alone, as a network must."
        ),
    ] = False,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    key: options.Id = None,
    workers: cluster_options.Workers = None,
    scheduler: cluster_options.Scheduler = None,
    timing: time_options.Timing = time_options.UNTIMED,
    reading: options.ReadOptions = options.AUTOMATIC,
) -> None:
    """Fit a fusion method to a labelled table or to recordings, and save the model."""
    from evifuse.cli.fit_partitioned import fit_partitioned
    from evifuse.cli.fit_timeline import fit_timeline
    from evifuse.cli.reading import read_dataset
    from evifuse.evaluation.split import Split
    from evifuse.io.tables.formats import typed_name
    from evifuse.io.tables.output import check_destination
    from evifuse.io.tables.table import list_names

    chosen = fusion_method(method)
    if decision_level and chosen.name == DEFAULT_METHOD:  # The others are decision-level already.
        chosen = fusion_method("decision-level")
    check_destination(output, [*data, *filter(None, [timing.layout.labels])])
    roles = label, group, sensors, ignore, categorical, missing
    if (key is None or timing != time_options.UNTIMED) and timing.applies(data, reading):
        if key or workers or scheduler:
            raise BadParameter("recordings are fitted without --id, --workers and --scheduler")
        recordings = time_options.read_labelled(data, timing, *roles, reading)
        evifuse.save(model := fit_timeline(chosen, seed, recordings, timing), output)
        notice(f"Saved {chosen.title} over time to {output}.")
        if as_json:
            found = {"data": recordings.summary(), "step": model.step_, "windows": model.windows_}
            print_json({"model": str(output), "method": chosen.name} | found)
        return
    if cluster_options.is_partitioned(data, key, workers, scheduler):
        with cluster_options.mapper(workers, scheduler) as run:
            model, summary, times = fit_partitioned(chosen, seed, run, data[0], *roles)
        time_options.suggest_time(times)
    else:
        dataset = read_dataset(data, *roles, reading, key)
        with progress_bar(f"Fitting {chosen.title}"):
            model, summary = chosen.fit(dataset, seed), dataset.summary()
        dataset.tell(model)
        times = dataset.time_columns
    if left_out := [name for name in summary["sensors"] if name not in model.sensors_]:
        notice(f"{chosen.title} needs numbers, so it leaves out {list_names(left_out)}.")
    for line in glitch_notes(describe(model)):
        notice(line)
    rows = summary["rows"]
    if (used := getattr(model, "n_rows_used_", rows)) < rows:
        notice(f"Fitted on a sample of {used:,} of the {rows:,} rows.")
    split = Split.of(summary["groups"], times)
    notice(f"Validated inside the table. {split.text}")
    model.feature_names_in_[:] = list(map(typed_name, model.feature_names_in_))
    evifuse.save(model, output)
    notice(f"Saved {chosen.title} to {output}.")
    if as_json:
        print_json(
            {"model": str(output), "method": chosen.name, "data": summary, "split": asdict(split)}
        )
