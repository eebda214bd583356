"""``evifuse evaluate``."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from evifuse.cli import options, time_options
from evifuse.cli.console import plain_table, print_json, progress_bar, say, stdout
from evifuse.cli.report_file import Report, report_draft
from evifuse.methods.catalogue import FUSION_METHODS, METHODS

if TYPE_CHECKING:
    from evifuse.evaluation.comparison import Comparison
    from evifuse.evaluation.sensor_study import SensorStudy


@options.reads_tables
@time_options.reads_recordings
def evaluate(
    data: options.Files,
    label: options.Label = "label",
    group: options.Group = None,
    sensors: options.Sensors = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    missing: options.Missing = None,
    methods: Annotated[
        list[str] | None,
        Option("--method", metavar="|".join(FUSION_METHODS), help="Try only this; repeatable."),
    ] = None,
    folds: Annotated[int, Option("--folds", min=2, metavar="N", help="The number of folds.")] = 5,
    seed: options.Seed = 0,
    report: Report = None,
    as_json: options.Json = False,
    key: options.Id = None,
    timing: time_options.Timing = time_options.UNTIMED,
    reading: options.ReadOptions = options.AUTOMATIC,
) -> None:
    """Compare fusion methods with the best sensor and stock models, healthy and faulty."""
    from evifuse.cli.reading import read_dataset
    from evifuse.evaluation.comparison import compare

    title = ", ".join(path.name for path in data)
    if timing.applies(data, reading):
        from evifuse.cli.evaluate_timelines import evaluate_timelines

        if methods or key:
            raise BadParameter(f"{'--method' if methods else '--id'} is for tables, not recordings")
        with report_draft(report, [*data, *filter(None, [timing.layout.labels])]) as draft:
            recordings = time_options.read_labelled(
                data, timing, label, group, sensors, ignore, categorical, missing, reading
            )
            evaluate_timelines(recordings, timing, folds, seed, draft, title, as_json)
        return
    with report_draft(report, data) as draft:
        dataset = read_dataset(
            data, label, group, sensors, ignore, categorical, missing, reading, key
        )
        with progress_bar("Cross-validating") as progress:
            comparison = compare(dataset, methods or FUSION_METHODS, folds, seed, progress)
        if draft:
            from evifuse.report import comparison_html

            with progress_bar("Drawing the report"):
                draft.write_text(comparison_html(comparison, title), "utf-8", "replace")
    if as_json:
        print_json(comparison.as_dict())
    else:
        _show(comparison)


def _show(comparison: "Comparison") -> None:
    table = plain_table("Method", "Healthy", "Spread", "Balanced", "Faulty")
    for score in comparison.scores:
        figures = (score.accuracy, score.spread, score.balanced_accuracy, score.faulty_accuracy)
        table.add_row(score.method.title, *(f"{figure:.1%}" for figure in figures))
    say(f"Accuracy over {comparison.folds} folds")
    stdout.print(table)
    faults = ", ".join(comparison.scores[0].under_faults)
    say(f"Faulty: a third of each row's sensors, and at least one, fail ({faults}).")
    chosen = Counter(sensor for score in comparison.scores for sensor in score.chosen_sensors)
    if chosen:
        tally = ", ".join(f"{name} ({n} of {comparison.folds})" for name, n in chosen.most_common())
        say(f"Best single sensor in each fold's training rows: {tally}.")
    say(comparison.split.text, *comparison.caveats)
    if comparison.sensors:
        _show_sensors(comparison.sensors)
    say("", comparison.verdict.text)


def _show_sensors(study: "SensorStudy") -> None:
    table = plain_table("Sensor", "Points lost")
    for sensor, cost in study.loss_costs.items():
        table.add_row(sensor, f"{100 * cost:z.1f}")
    say("", f"What losing one sensor costs {METHODS[study.method].title}")
    stdout.print(table)
    kept, total = study.smallest_set, len(study.loss_costs)
    if len(kept) == total:
        say(f"Smallest set that keeps the accuracy: all {total} sensors.")
    else:
        say(
            f"Smallest set that keeps the accuracy: {', '.join(kept)} ({len(kept)} of {total}). "
            f"On rows not used to choose it, it has {study.set_accuracy:.1%}, against "
            f"{study.full_accuracy:.1%} with all."
        )
