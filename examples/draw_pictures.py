"""Redraw docs/images/ from the comparisons that `make demo` and `make demo-landsat` run."""

from pathlib import Path

import polars as pl
from matplotlib import style
from matplotlib.figure import Figure

from evifuse import report
from evifuse.evaluation.comparison import compare
from evifuse.evaluation.timelines.comparison import compare_timelines
from evifuse.io.dataset import Dataset
from evifuse.report.timeline_plots import WIDTH_INCHES, timeline_height

EXAMPLES = Path(__file__).resolve().parent
IMAGES = EXAMPLES.parent / "docs" / "images"


def save(name, size, plot, subject, x_label=None):
    with style.context({"font.size": 9}):
        figure = Figure(size, layout="constrained")
        plot(ax := figure.add_subplot(), subject)
        ax.xaxis.label.set_text(x_label or ax.get_xlabel())
        figure.savefig(IMAGES / name, dpi=160)


def draw_timeline():
    log = pl.read_csv(EXAMPLES / "occupancy.csv", try_parse_dates=True).rename({"date": "time"})
    trace = report.example_trace(compare_timelines(log.drop("Occupancy"), log["Occupancy"]))
    save("timeline.png", (WIDTH_INCHES, timeline_height(trace)), report.plot_timeline, trace)


def draw_faults():
    table = pl.read_csv(EXAMPLES / "landsat.csv")
    X = table.drop("label", "split").cast(pl.Float64)
    bands = {f"band{n}": X.select(f"^band{n}.*$").columns for n in range(1, 5)}
    found = compare(Dataset(X, table["label"].to_numpy(), bands))
    label = f"Accuracy on Landsat (%), mean of {found.folds} folds"
    save("faults.png", (5.4, 3), report.plot_methods, found.scores, label)


if __name__ == "__main__":
    draw_timeline()
    draw_faults()
