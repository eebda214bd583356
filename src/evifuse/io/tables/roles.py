"""Give each column of a table its role: label, group, part of a sensor, or none."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import polars as pl
from numpy.typing import NDArray

from evifuse.io.dataset import Dataset, without_missing
from evifuse.io.tables.categories import why_not_a_sensor, with_levels
from evifuse.io.tables.identifiers import is_id_name, why_not_a_reading
from evifuse.io.tables.missing import (
    declared_missing,
    detected_missing,
    missing_notes,
    turns_off_detection,
)
from evifuse.io.tables.table import Table, TableError, list_names, name_key, placeholder_name
from evifuse.io.tables.times import time_columns, time_order
from evifuse.models.sensors import resolve_sensors

RESERVED_NAMES = ("group", "split")


def labelled_dataset(
    table: Table,
    label: str,
    group: str | None = None,
    sensors: Mapping[str, str] | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    missing: Sequence[str] = (),
) -> tuple[Dataset, list[str]]:
    """Split a table into readings, labels and groups, in time order if a spare column gives one.

    Parameters
    ----------
    table : Table
    label, group : str
        A column's name or position. A column named ``group`` is the default group.
    sensors : mapping, optional
        Each sensor's columns, in the form of `select_columns`. By default every numeric column
        without another role is a reading, and columns named ``sensor.feature`` share a sensor.
    ignore : sequence of str
        Columns to leave out, in the form of `select_columns`.
    categorical : sequence of str
        Columns of states or codes, in the same form. Text with few levels needs no mention.
    missing : sequence of str
        Values that stand for no reading, as ``VALUES`` or ``COLUMNS=VALUES``. If any number or
        ``none`` is among them, no other number is taken for one.

    Returns
    -------
    dataset : Dataset
    notes : list of str
        What was left out and why.
    """
    table, notes = _skip_empty_rows(table)
    label = table.find(label)
    ignored = {name: "as asked" for text in ignore for name in select_columns(table, text)}
    chosen = {
        sensor: [name for name in select_columns(table, text) if name not in ignored]
        for sensor, text in (sensors or {}).items()
    }
    declared = [n for text in categorical for n in select_columns(table, text) if n not in ignored]
    asked = [name for columns in [*chosen.values(), declared] for name in columns]
    if label in asked:
        raise TableError(f"{table.source}: {label!r} is the label, so it cannot be in a sensor")
    if group is not None:
        group = table.find(group)
    elif (default := table.named("group")) not in {label, *asked, *ignored}:
        group = default
    if group == label:
        raise TableError(f"{table.source}: {label!r} cannot be both the label and the group")

    labels = table.text(label, "label")
    _check_classes(labels, table.source)
    classes = labels.unique().sort()
    plain = classes.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    if alike := classes.filter(plain.is_duplicated()).to_list():
        notes.append(f"The labels {list_names(alike)} look alike, but are kept apart.")
    last = labels[-1]
    if (labels == last).sum() == 1 and classes.str.starts_with(last).sum() > 1:
        notes.append(f"Only the last row is {last!r}; if it was cut short, give --footer 1.")

    others = [name for name in table.names if name not in (label, group)]
    marks = declared_missing(missing, others, partial(select_columns, table))
    typed, table = table, table.without({name: marks[name] for name in others if name in marks})
    taken = {label, group, *asked, *ignored}
    free = [name for name in table.names if name not in taken]
    ignored |= dict.fromkeys(free, "in no sensor") if chosen else _not_sensors(table, free)
    declared += [name for name in table.nominal if name in [*free, *asked] and name not in ignored]
    declared = list(dict.fromkeys(declared))
    candidates = [name for name in [*free, *asked] if name not in ignored and name not in declared]
    states = list(declared)
    for name, holds in table.non_numeric(list(dict.fromkeys(candidates))).items():
        reason = why_not_a_sensor(table.states(name), labels) if holds == "text" else holds
        if reason is None:
            states.append(name)
        elif name in free:
            ignored[name] = reason
    chosen = chosen or _sensors_by_prefix([n for n in free if n not in ignored and n not in states])
    chosen = _states_apart(chosen, states)
    used = {name for columns in chosen.values() for name in columns}
    if not used:
        raise TableError(f"{table.source} has no column of numbers or states to use as a sensor")

    coded = [with_levels(table.states(name), table.source) for name in dict.fromkeys(states)]
    readings = _readings(table, [name for name in table.names if name in used], coded)
    numeric, y = [c for c in readings if c.dtype != pl.Enum], labels.to_numpy().astype(str)
    marks, kept = {name: marks[name] for name in readings.columns if name in marks}, list[str]()
    if not turns_off_detection(missing):
        found, kept = detected_missing(numeric, y)
        marks |= {name: marks.get(name, []) + values for name, values in found.items()}
    readings = without_missing(readings, marks)
    notes += missing_notes(typed, readings) + kept
    if dead := [name for name in marks if name in free and not readings[name].count()]:
        ignored |= dict.fromkeys(dead, "no readings")
        readings = pl.DataFrame([column for column in readings if column.name not in dead])
        marks = {name: own for name, own in marks.items() if name not in dead}
        chosen = _without_columns(chosen, dead)
        if not chosen:
            raise TableError(f"{table.source}: every cell of its sensors stands for no reading")
    dataset = Dataset(
        readings=readings,
        labels=y,
        missing_values=marks,
        units=table.units([column.name for column in numeric if column.name not in dead]),
        sensors=chosen,
        groups=None if group is None else table.text(group, "group").to_numpy().astype(str),
    )
    if states:
        notes.append(f"Categorical sensors: {list_names(dataset.categorical)}.")
    for reason in dict.fromkeys(ignored.values()):
        names = [name for name in ignored if ignored[name] == reason]
        notes.append(f"Ignored {list_names(names)} ({reason}).")
    dataset, remarks = _in_time_order(dataset, table, [name for name in free if name in ignored])
    return dataset, notes + remarks


def readings_for(model: Any, table: Table) -> tuple[pl.DataFrame | NDArray[Any], list[str]]:
    """The columns that a fitted model needs, in its order, and notes on what was left out."""
    wanted = getattr(model, "feature_names_in_", None)
    if wanted is None:
        if len(table.names) != model.n_features_in_:
            raise TableError(
                f"{table.source} has {len(table.names)} columns, but the model was fitted without "
                f"column names and needs exactly its {model.n_features_in_}, in order"
            )
        readings, unseen = _model_readings(model, table, table.names)
        return readings.to_numpy(), unseen

    found = {str(name): table.named(name) for name in wanted}
    if absent := [name for name, column in found.items() if column is None]:
        raise TableError(
            f"{table.source} lacks the model's {list_names(absent)}; "
            "give a sensor that is absent as empty columns"
        )
    columns = [column for column in found.values() if column]
    if len(set(columns)) < len(columns):
        raise TableError(f"{table.source} lacks one of the columns that differ only in letter case")
    notes: list[str] = []
    # In a table of readings alone, an empty row is an observation that every sensor missed.
    if len(columns) < len(table.names):
        table, notes = _skip_empty_rows(table)
    readings, unseen = _model_readings(model, table, columns)
    readings.columns = list(found)
    return readings, notes + unseen


def numeric_columns(model: Any) -> list[str]:
    """The names of the columns that a fitted model reads as numbers."""
    states = getattr(model, "categories_", {})
    names = getattr(model, "feature_names_in_", ())
    return [str(name) for at, name in enumerate(names) if at not in states]


def select_columns(table: Table, selection: str) -> list[str]:
    """Expand a comma-separated list of names, positions, ranges (``3-7``) and patterns (``a*``)."""
    if whole := table.named(selection):
        return [whole]
    names = [name for item in selection.split(",") for name in _expand(table, item.strip())]
    return list(dict.fromkeys(names))


def _expand(table: Table, item: str) -> list[str]:
    if found := table.named(item):
        return [found]
    if span := re.fullmatch(r"(\d+)-(\d+)", item):
        first, last = map(int, span.groups())
        if 1 <= first <= last <= len(table.names):
            return table.names[first - 1 : last]
    matches = [name for name in table.names if fnmatchcase(name_key(name), name_key(item))]
    return matches or [table.find(item)]


def _in_time_order(data: Dataset, table: Table, unused: list[str]) -> tuple[Dataset, list[str]]:
    columns, unreadable = time_columns(table, unused)
    if (order := time_order(table, columns, data.labels, data.groups)) is not None:
        data = data if (order[1:] > order[:-1]).all() else data.take(order)
        return replace(data, time_columns=tuple(columns), source_rows=order), []
    if columns:
        return data, [f"Time starts again in {list_names(columns)}, so the rows keep their order."]
    if unreadable:
        return data, [
            f"Cannot read {list_names(unreadable)} as times, so the rows keep their order."
        ]
    return data, []


def _skip_empty_rows(table: Table) -> tuple[Table, list[str]]:
    filled = table.without_empty_rows()
    if filled.cells.is_empty():
        raise TableError(f"{table.source} has a header but no rows")
    skipped = table.cells.height - filled.cells.height
    return filled, [f"Skipped rows with every cell empty: {skipped:,}."] if skipped else []


def _readings(
    table: Table, columns: list[str], states: list[pl.Series], units: dict[str, str] | None = None
) -> pl.DataFrame:
    """The `columns` in order: the `states` as given, and the rest as numbers."""
    found = {column.name: column for column in states}
    if numeric := [name for name in columns if name not in found]:
        found |= table.numbers(numeric, units=units).to_dict()
    return pl.DataFrame([found[name] for name in columns])


def _model_readings(model: Any, table: Table, columns: list[str]) -> tuple[pl.DataFrame, list[str]]:
    marks = {columns[at]: own for at, own in getattr(model, "missing_values_", {}).items()}
    units = {columns[at]: unit for at, unit in getattr(model, "units_", {}).items()}
    table, states, notes = table.without(marks), [], []
    for at, levels in getattr(model, "categories_", {}).items():
        states.append(table.states(columns[at], levels))
        if levels and (new := sorted(set(states[-1].drop_nulls().unique()) - set(levels))):
            notes.append(f"The model never saw {list_names(new)} in column {columns[at]!r}.")
    return without_missing(_readings(table, columns, states, units), marks), notes


def _states_apart(sensors: dict[str, list[str]], states: list[str]) -> dict[str, list[str]]:
    """Make each categorical column a sensor of its own, named after it unless it was one."""
    apart = {
        sensor: columns if len(columns) == 1 else [name for name in columns if name not in states]
        for sensor, columns in sensors.items()
    }
    apart = {sensor: columns for sensor, columns in apart.items() if columns}
    for name in states:
        if [name] not in apart.values():
            apart[f"{name} (state)" if name in apart else name.strip()] = [name]
    return apart


def _without_columns(sensors: dict[str, list[str]], columns: list[str]) -> dict[str, list[str]]:
    left = {
        sensor: [name for name in own if name not in columns] for sensor, own in sensors.items()
    }
    return {sensor: own for sensor, own in left.items() if own}


def _not_sensors(table: Table, free: list[str]) -> dict[str, str]:
    """The columns that would leak a row's place or identity into a model, and what each is."""
    reasons = {name: "a reserved name" for name in free if name_key(name) in RESERVED_NAMES}
    for values in table.numbers(free, strict=False) if free else ():
        name, numbers = values.name, values.drop_nulls().to_numpy()
        if name == table.key:
            reasons[name] = "the id"
        # Both pandas and R save their row index as a first column with no name.
        elif table.has_header and name.rpartition(".")[2] == placeholder_name(1):
            reasons[name] = "an unnamed row index"
        elif is_id_name(name) and 0 < 2 * len(numbers) < table.states(name).count():
            reasons[name] = "ids"  # Such as hashes, a few of which look like numbers.
        elif len(numbers) and (
            why := why_not_a_reading(name, numbers, name == placeholder_name(1))
        ):
            reasons.setdefault(name, f"{why}; name it in --sensor if it is one")
    return reasons


def _sensors_by_prefix(names: list[str]) -> dict[str, list[str]]:
    if not names:
        return {}
    spellings: dict[str, str] = {}
    sensors: dict[str, list[str]] = {}
    # Feature extractors such as tsfresh write sensor__feature.
    dotted = [re.sub(r"(?<=[^_])__(?=\w)", ".feature ", name, count=1) for name in names]
    for sensor, columns in resolve_sensors(None, len(names), dotted).items():
        spelling = spellings.setdefault(name_key(sensor), sensor.strip())
        sensors.setdefault(spelling, []).extend(names[at] for at in columns)
    return sensors


def _check_classes(labels: pl.Series, source: str) -> None:
    place, classes = f"{source}, column {labels.name!r}", labels.n_unique()
    if classes < 2:
        raise TableError(f"{place}: every row is {labels[0]!r}, and it takes two classes to learn")
    if classes == len(labels) or classes > max(20, len(labels) / 2):
        raise TableError(
            f"{place}: {classes:,} different values in {len(labels):,} rows are not classes; "
            "is this the label column?"
        )
