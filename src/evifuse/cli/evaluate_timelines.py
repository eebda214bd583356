"""``evifuse evaluate`` for recordings."""

from pathlib import Path

from evifuse.cli.console import plain_table, print_json, progress_bar, say, stdout
from evifuse.cli.time_options import Timing
from evifuse.evaluation.timelines.comparison import TimelineComparison, compare_timelines
from evifuse.evaluation.timelines.scores import HEALTHY, duration
from evifuse.io.recordings.read import Recordings
from evifuse.models.timeline.timeline_classifier import TimelineClassifier


def evaluate_timelines(
    data: Recordings,
    timing: Timing,
    folds: int,
    seed: int,
    draft: Path | None,
    title: str,
    as_json: bool,
) -> None:
    """Compare, print the result, and write the report to `draft`."""
    model = TimelineClassifier(
        data.sensors, window=timing.window, step=timing.step, random_state=seed
    )
    with progress_bar("Cross-validating") as progress:
        found = compare_timelines(data.X, data.labels, data.groups, model, folds, seed, progress)
    if draft:
        from evifuse.report import timeline_comparison_html

        with progress_bar("Drawing the report"):
            draft.write_text(timeline_comparison_html(found, title, data.clock), "utf-8", "replace")
    if as_json:
        print_json(found.as_dict())
    else:
        _show(found)


def _show(found: TimelineComparison) -> None:
    table = plain_table("Sensors, method", "Macro F1", "Flicker", "Delay", "Named")
    for condition, (named, asked) in found.named.items():
        for score in found.scores:
            own = score.figures(condition)
            table.add_row(
                f"{condition.capitalize()}, {score.title.lower()}",
                f"{own.macro_f1:.1%}",
                "n/a" if own.flicker is None else f"{own.flicker:.2f}",
                duration(own.delay),
                f"{named} of {asked}" if score is found.scores[0] else "",
            )
    say(f"Held-out recordings over {found.split.folds} folds")
    stdout.print(table)
    say(
        "A fault strikes a third of each recording's sensors, and at least one, and then lasts.",
        "Flicker is the predicted changes of class for each true one, and delay is the mean time "
        "to follow one.",
        f"Named counts the struck sensors that got an incident, or all sensors when {HEALTHY}.",
        found.split.text,
        *found.caveats,
        "",
        found.verdict.text,
    )
