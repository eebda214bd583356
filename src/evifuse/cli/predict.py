"""``evifuse predict``."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from evifuse.cli import cluster_options, options, time_options
from evifuse.cli.console import notice, progress_bar
from evifuse.cli.report_file import Report, report_draft

_MOST_NOTES = 20


@options.reads_tables
def predict(
    model: options.Model,
    data: options.Files,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
    ] = None,
    format: Annotated[
        str | None,
        Option(metavar="csv|tsv|parquet|jsonl|json", help="By default the suffix's, or else CSV."),
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Columns to copy to the output.")
    ] = None,
    key: options.Id = None,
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
    timeline: Annotated[
        Path | None, Option(metavar="FILE", help="Write the recordings' segments here.")
    ] = None,
    incidents: Annotated[
        Path | None, Option(metavar="FILE", help="Write the sensors' incidents here.")
    ] = None,
    report: Report = None,
    time: time_options.Time = None,
    recording: time_options.Recording = None,
    rate: time_options.Rate = None,
    workers: cluster_options.Workers = None,
    scheduler: cluster_options.Scheduler = None,
    trust: options.Trust = "",
    as_json: options.Json = False,
    reading: options.ReadOptions = options.AUTOMATIC,
) -> None:
    """Classify each row of a table or a recording with a saved model."""
    from evifuse.cli.reading import read_model, read_table
    from evifuse.io.recordings.layout import Layout
    from evifuse.io.recordings.unlabelled import Reader
    from evifuse.io.tables.output import check_destination, output_format, write_batches
    from evifuse.io.tables.parquet import partitions
    from evifuse.prediction import streaming, timelines
    from evifuse.prediction.predictor import Predictor

    if output == Path("-"):
        output = None
    if as_json and (output or format):
        raise BadParameter("--json prints to standard output; for a file, give --format json")
    tables = {n: path for n, path in {"timeline": timeline, "incidents": incidents}.items() if path}
    written = [path for path in (output, *tables.values()) if path]
    if len({path.resolve() for path in written}) < len(written):
        raise BadParameter("each output needs a file of its own")
    for path in written:
        check_destination(path, [model, *data])
    formats = {name: output_format(path) for name, path in tables.items()}
    format = output_format(output, "json" if as_json else format)
    predictor = Predictor(
        read_model(model, trust), explain=explain, coverage=coverage, error_rate=error_rate
    )
    layout, histories = Layout(time, recording, rate=rate), timelines.Histories(list(tables))
    if not (timed := hasattr(predictor.model, "stream")) and (
        tables or report or layout != Layout()
    ):
        raise ValueError(f"{model} judges each row alone; for recordings, fit it with --time")
    if timed and key:
        raise BadParameter("recordings are joined by their times, so leave out --id")
    shared_out = not timed and cluster_options.is_partitioned(data, key, workers, scheduler)
    shared_out = shared_out and bool(workers or scheduler)
    parts, keep, counts = partitions(data[0]) if shared_out else [], keep or [], Counter[str]()
    with (
        report_draft(report, [model, *data, *written]) as draft,
        cluster_options.mapper(workers, scheduler) as run,
        progress_bar("Predicting") as progress,
    ):
        if timed:
            runs = Reader(predictor.model.stages_.columns, layout, reading, keep)(data)
            if draft:
                from evifuse.report import TimelinePage

                page = TimelinePage(predictor.model)
                runs = map(page.watch, runs)
            if workers or scheduler:
                batches = timelines.predict_shared(predictor, runs, histories, run)
            else:
                batches = timelines.predict_runs(predictor, runs, histories)
        elif parts:
            batches = streaming.predict_partitions(predictor, parts, keep, run)
        elif key is None and len(data) == 1:
            batches = streaming.predict_file(predictor, data[0], reading, keep)
        else:
            # The join puts its file's name before a column's, unless the model knows it without.
            names = getattr(predictor.model, "feature_names_in_", ())
            joined = read_table(data, reading, key, [name for name in names if "." not in name])
            batches = streaming.predict_joined(predictor, joined, keep)
        write_batches(_told(batches, counts, progress), output, format)
        if draft:
            draft.write_text(page.html(", ".join(path.name for path in data)), "utf-8", "replace")
    if counts["skipped"]:
        notice(f"Skipped rows with every cell empty: {counts['skipped']:,}.")
    if undecided := counts["undecided"]:
        notice(f"Undecided: {undecided:,} of {counts['rows']:,} rows; see the column 'reason'.")
    if output is not None:
        notice(f"Wrote {counts['rows']:,} predictions to {output}.")
    for name, path in tables.items():
        write_batches([table := histories.table(name)], path, formats[name])
        notice(f"Wrote the {name} to {path}: {table.height:,} row{'s' * (table.height != 1)}.")


def _told(
    batches: Iterable[Any], counts: Counter[str], progress: Callable[..., None]
) -> Iterator[Any]:
    """Each batch's rows, after counting them and giving those of its notes that are new."""
    given: set[str] = set()
    for batch in batches:
        for note in batch.notes:
            if note not in given and len(given) <= _MOST_NOTES:
                notice(note if len(given) < _MOST_NOTES else "Further notes are left out.")
                given.add(note)
        counts["skipped"] += batch.skipped
        if rows := batch.rows.height:
            counts.update(rows=rows, undecided=batch.rows["prediction"].null_count())
            progress(counts["rows"], None)
            yield batch.rows
