"""The picture of a recording, and the plot of macro F1 under each lasting fault."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.patches import Patch, Rectangle

from evifuse.evaluation.timelines.scores import TimelineScore
from evifuse.report.style import BLUE, GREY, ORANGE, colours, legend, literal, name_rows, tidy
from evifuse.report.trace import Trace
from evifuse.runtime.arrays import Floats, Ints

WIDTH_INCHES = 10.0
MOST_SENSORS, MOST_CHANNELS = 8, 3
TRUTH = "True class"
_MOST_CLASSES, _MOST_INCIDENTS = 20, 60  # In the legend; on one sensor's strip.
_INK, _RED, _GREEN, _ABSENT = "#1c2530", "#c22f2f", "#9fd3b4", "#c3c9d1"
_CHANNEL_COLOURS = ["#2f3e50", "#5b93c7", "#b9a06a"]
_CLASS_COLOURS = [
    *(BLUE, "#f0a23c", "#2a9d78", "#9a62b3", "#8ecbee", "#7a4b32", "#e9d95c"),
    *("#3d4654", "#e9a8cb", "#a9d173", "#aab2bc", "#17b5c4", "#6f7a1d", "#cbb8ee"),
]
_HEALTH = LinearSegmentedColormap.from_list("health", [_RED, "#f2c14e", _GREEN])
# Heights in inches, which are also the units of the vertical axis.
_LANE, _LANE_GAP, _HEADING, _SIGNAL, _STRIP, _MARGINS = 0.24, 0.07, 0.27, 0.5, 0.08, 1.0
_SENSOR = _HEADING + _SIGNAL + 0.05 + _STRIP
_LETTER = 0.007  # About the share of the picture's width that one letter takes.


def shown_sensors(trace: Trace) -> list[str]:
    """At most `MOST_SENSORS`, in their own order. The struck come first, then the longest named."""
    troubled = dict.fromkeys(trace.columns.sensors, 0.0)
    for own in trace.incidents:
        troubled[own["sensor"]] += own["end"] - own["start"]
    troubled |= {own["sensor"]: np.inf for own in trace.injected}
    chosen = sorted(troubled, key=lambda sensor: -troubled[sensor])[:MOST_SENSORS]
    return [sensor for sensor in troubled if sensor in chosen]


def timeline_height(trace: Trace) -> float:
    """The inches that `plot_timeline` needs."""
    return _MARGINS + len(trace.lanes) * (_LANE + _LANE_GAP) + len(shown_sensors(trace)) * _SENSOR


def plot_timeline(ax: Axes, trace: Trace) -> None:
    """The classes, and under them each sensor's signals, health and incidents."""
    palette, source = to_rgba_array(_class_colours(len(trace.classes))), _standing(trace)
    ticks, top = {}, 0.0
    truth = _commonest(trace.lanes[TRUTH], source) if TRUTH in trace.lanes else None
    for name, counts in trace.lanes.items():
        said = _commonest(counts, source)
        _strip(ax, trace, palette[said] * (said >= 0)[:, None], top, _LANE)
        if truth is not None:
            wrong = (said != truth) & (truth >= 0)
            _strip(ax, trace, to_rgba_array(_RED) * wrong[:, None], top + _LANE, 0.035)
        ticks[top + _LANE / 2] = name
        top += _LANE + _LANE_GAP
    for sensor in shown_sensors(trace):
        _signals(ax, trace, sensor, top + _HEADING)
        health = trace.health[:, list(trace.columns.sensors).index(sensor)]
        health = (health / np.maximum(trace.rows, 1))[source]
        shades = np.where(health[:, None] > 0, _HEALTH(health), to_rgba_array(_ABSENT))
        _strip(ax, trace, shades * (source >= 0)[:, None], top + _SENSOR - _STRIP, _STRIP)
        _incidents(ax, trace, sensor, top + _HEADING)
        ticks[top + _HEADING + _SIGNAL / 2] = sensor
        top += _SENSOR
    ax.set_yticks(list(ticks), [literal(name) for name in ticks.values()], color=_INK)
    ax.set(ylim=(top + 0.08, -0.05), xlim=(trace.start, trace.times[-1] + trace.width))
    _time_axis(ax, trace)
    _key(ax, trace, palette)


def plot_faults(ax: Axes, scores: Sequence[TimelineScore]) -> None:
    """Each method's macro F1, healthy and under each lasting fault."""
    conditions = list(scores[0].tallies)
    f1 = 100 * np.array([[score.figures(own).macro_f1 for own in conditions] for score in scores])
    bars = []
    for at, (own, colour) in enumerate(zip(f1, (BLUE, ORANGE), strict=True)):
        bars.append(ax.barh(np.arange(len(own)) + 0.36 * at - 0.18, own, 0.32, color=colour))
        ax.bar_label(bars[-1], fmt="%.1f", padding=3, color=colour, size="small")
    ax.set(xlim=(0, 110), xticks=range(0, 101, 25))
    name_rows(ax, [own.capitalize() for own in conditions])
    tidy(ax, "Macro F1 (%)", grid="x")
    legend(ax, [own[0] for own in bars], [score.title for score in scores])


def _class_colours(count: int) -> list[Any]:
    """No class is red, the colour of mistakes, while there are enough other colours."""
    if count == 2:
        return ["#c9d9ea", BLUE]
    return _CLASS_COLOURS[:count] if count <= len(_CLASS_COLOURS) else colours(count)


def _longest_wait(filled: Ints) -> float:
    """A wait between bins with rows in them that is longer than this is drawn as a gap."""
    return 3 * float(np.quantile(np.diff(filled), 0.95)) if len(filled) > 1 else 1.0


def _standing(trace: Trace) -> Ints:
    """For each bin, the latest that has rows, or -1 in a gap."""
    bins, filled = np.arange(len(trace.times)), np.flatnonzero(trace.rows)
    latest = filled[np.searchsorted(filled, bins, "right") - 1]
    return np.where(bins - latest <= _longest_wait(filled), latest, -1)


def _commonest(counts: Floats, source: Ints) -> Ints:
    return np.where(counts[source].any(1) & (source >= 0), counts[source].argmax(1), -1)


def _strip(ax: Axes, trace: Trace, shades: Floats, top: float, height: float) -> None:
    extent = (trace.start, trace.times[-1] + trace.width, top + height, top)
    ax.imshow(shades[None], extent=extent, aspect="auto", interpolation="nearest", zorder=2)


def _signals(ax: Axes, trace: Trace, sensor: str, top: float) -> None:
    """The range of each channel in each bin. Each channel fills the height on its own scale."""
    names = trace.columns.sensors[sensor][:MOST_CHANNELS]
    for at, (name, colour) in enumerate(zip(names, _CHANNEL_COLOURS, strict=False)):
        j = trace.columns.names.index(name)
        if not len(filled := np.flatnonzero(np.isfinite(trace.low[:, j]))):
            continue
        band = np.array([trace.low[filled, j], trace.high[filled, j]])
        least, most = band.min(), band.max()
        share = (band - least) / (most - least) if most > least else np.full_like(band, 0.5)
        x, y = trace.times[filled] + trace.width / 2, top + _SIGNAL * (0.96 - 0.92 * share)
        style: dict[str, Any] = {"color": colour, "rasterized": True, "zorder": 3 - at / 10}
        if len(filled) < len(trace.times) / 20:
            ax.plot(np.tile(x, 2), y.ravel(), ".", markersize=3, **style)
        else:
            gaps = np.flatnonzero(np.diff(filled) > _longest_wait(filled)) + 1
            x, y = np.insert(x, gaps, np.nan), np.insert(y, gaps, np.nan, axis=1)
            ax.fill_between(x, *y, linewidth=0.9 if len(names) == 1 else 0.5, **style)
        if len(names) > 1:
            short = literal(name.removeprefix(f"{sensor}."), 12)
            _margin(ax, short, top + _SIGNAL * (at + 0.5) / len(names), colour)
            continue
        levels = trace.columns.levels.get(name)
        for value, height in {least: 0.9, most: 0.1 if most > least else 0.5}.items():
            text = levels[int(value) % len(levels)] if levels else f"{value:z.4g}"
            _margin(ax, literal(text, 12), top + _SIGNAL * height, GREY)


def _margin(ax: Axes, text: str, y: float, colour: str) -> None:
    place = ax.get_yaxis_transform()
    ax.text(1.006, y, text, transform=place, va="center", size="small", color=colour)


def _incidents(ax: Axes, trace: Trace, sensor: str, top: float) -> None:
    """Shade the incidents, and name them wherever there is room, the longest first."""
    span, taken = trace.times[-1] + trace.width - trace.start, list[tuple[float, float]]()
    found = [own for own in trace.incidents if own["sensor"] == sensor]
    for own in sorted(found, key=lambda own: own["start"] - own["end"])[:_MOST_INCIDENTS]:
        corner, length = (own["start"], top), own["end"] - own["start"]
        ax.add_patch(Rectangle(corner, length, _SIGNAL, color=_RED, alpha=0.1, linewidth=0))
        text = f"{literal(sensor)}: {own['kind']}"
        room = _LETTER * span * (len(text) + 2)
        left = min(max(own["start"], trace.start) + 0.008 * span, trace.start + span - room)
        if all(left > end or left + room < start for start, end in taken):
            taken.append((left, left + room))
            ax.text(left, top - 0.03, text, color=_RED, weight="bold", va="bottom")
    for own in trace.injected:
        if own["sensor"] == sensor:
            ax.vlines(own["start"], top - 0.1, top + _SIGNAL, _INK, linewidth=0.9, zorder=4)
            ax.plot(own["start"], top - 0.1, "v", color=_INK, markersize=4)
            if all(start >= own["start"] - 0.01 * span for start, _ in taken):
                place = own["start"] - 0.008 * span, top - 0.03
                ax.text(*place, "fault injected", color=_INK, size="small", ha="right", va="bottom")


def _time_axis(ax: Axes, trace: Trace) -> None:
    trace.clock.mark(ax)
    tidy(ax, "", grid="x")
    ax.set_xlabel(
        f"{trace.clock(trace.start)} to {trace.clock(trace.end)}", color=GREY, size="small"
    )
    ax.tick_params(axis="x", colors=GREY)


def _key(ax: Axes, trace: Trace, palette: Floats) -> None:
    rows = np.sum([counts.sum(0) for counts in trace.lanes.values()], axis=0)
    shown = np.sort(np.argsort(-rows, kind="stable")[: min(np.count_nonzero(rows), _MOST_CLASSES)])
    entries = [(literal(trace.classes[k]), palette[k]) for k in shown]
    health: list[tuple[str, Any]] = [
        ("sensor trusted", _GREEN),
        ("doubted", _HEALTH(0.5)),
        ("absent", _ABSENT),
    ]
    health.insert(
        2, ("wrong class, or sensor at fault" if TRUTH in trace.lanes else "at fault", _RED)
    )
    look: dict[str, Any] = {"frameon": False, "handlelength": 1.1, "handletextpad": 0.4}
    look |= {"columnspacing": 1.2, "borderaxespad": 0.1, "borderpad": 0.2}
    if entries:
        across = max(1, int(0.9 / _LETTER) // (max(len(name) for name, _ in entries) + 4))
        ax.legend(
            [Patch(color=colour) for _, colour in entries],
            [name for name, _ in entries],
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=across,
            **look,
        )
    handles = [Patch(color=colour, label=name) for name, colour in health]
    ax.figure.legend(handles=handles, loc="outside lower right", ncols=4, fontsize="small", **look)
