"""From a model to its C files."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from evifuse.export import dset, fusion, rdsrc, timeline  # noqa: F401 (They register exporters.)
from evifuse.export.footprint import code_bytes, stack_bytes
from evifuse.export.fusion_sensor import sets_of
from evifuse.export.program import Program
from evifuse.export.registry import REFUSED, refusal
from evifuse.io.atomic import replacing
from evifuse.io.tables.cells import MISSING_MARKS, MISSING_STATES
from evifuse.models.base import SensorClassifier
from evifuse.models.inputs import feature_names
from evifuse.models.part import SensorPart
from evifuse.models.timeline.node_part import TimelinePart
from evifuse.models.timeline.timeline_classifier import TimelineClassifier

MOST_COLUMNS = 4096
_MARK = "/* Written by evifuse export."


@dataclass(frozen=True)
class Sources:
    """The text of each file by its name, and the bytes that it needs on a Cortex-M4.

    `data` is counted, while `code` and `ram` are estimated.
    """

    files: dict[str, str]
    data: int
    code: int
    ram: int

    @classmethod
    def of(
        cls, program: Program, templates: tuple[str, str, str], state: int = 0, **context: Any
    ) -> Self:
        """Render the templates of the header, the model and `main.c`. A caller keeps `state`."""
        names = f"{program.prefix}_model.h", f"{program.prefix}_model.c", "main.c"
        texts = [
            f"{_MARK} Export again to change it. */\n\n{program.render(template, **context)}"
            for template in templates
        ]
        stack = stack_bytes(texts[1], program.sizes, program.precise)
        files = dict(zip(names, texts, strict=True))
        return cls(files, program.data_bytes, code_bytes(texts[1], program.precise), stack + state)

    @property
    def flash(self) -> int:
        """The bytes of flash that the data and the code need together."""
        return self.data + self.code

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write the files, but over no file that an export did not write."""
        paths = {Path(folder, name): text for name, text in self.files.items()}
        for path in paths:
            if path.exists() and not path.read_bytes().startswith(_MARK.encode()):
                raise ValueError(f"{path} was not written by export; choose another folder")
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path, text in paths.items():
            with replacing(path) as temporary:
                temporary.write_text(text, "ascii")


def to_c(
    model: Any, sensor: str | None = None, *, prefix: str = "evifuse", gaps: bool = True
) -> Sources:
    """The C for one sensor's node or, without `sensor`, for the whole model.

    Parameters
    ----------
    model : fitted model, or one sensor's part of one
    sensor : str, optional
    prefix : str
        Starts the names of the files and of all that they make public.
    gaps : bool
        With False, a sensor that lacks some of its columns counts as absent, which saves memory.
    """
    program = Program(prefix, gaps=gaps)
    if isinstance(model, TimelineClassifier | TimelinePart):
        context = _timeline(program, model, sensor)
        state = timeline.state_bytes(program, context["node"])
        return Sources.of(program, timeline.TEMPLATES, state, **context)
    return Sources.of(program, ("model.h", "model.c", "main.c"), **stages(program, model, sensor))


def stages(program: Program, model: Any, sensor: str | None) -> dict[str, Any]:
    """Add a row-by-row model, or one sensor of it, and return what `model.c` is rendered with."""
    parts = _parts(model, sensor)
    node = sensor is not None or isinstance(model, SensorPart)
    own = dict.fromkeys(name for part in parts for name in part.columns)
    if len(own) > MOST_COLUMNS:
        raise ValueError(f"export takes up to {MOST_COLUMNS:,} columns, and this has {len(own):,}")
    columns = list(own) if node else [name for name in feature_names(model) if name in own]
    sensors = [_sensor(program, part, columns) for part in parts]
    program.reserve(CLASSES=len(parts[0].frame), SENSORS=len(parts), SOURCES=len(parts))
    return {
        "node": node,
        "parts": parts,
        "classes": list(parts[0].frame),
        "columns": columns,
        "sensors": sensors,
        "fuse": None if node else program.part(model),
        "json": lambda text: json.dumps(str(text), ensure_ascii=False),
        **_spellings(parts, columns, node),
    }


def _timeline(program: Program, model: Any, sensor: str | None) -> dict[str, Any]:
    """The same for a timeline model, whose row-by-row stages take the windows' features."""
    if isinstance(model, TimelinePart):
        _parts(model.part, sensor)  # It checks the name.
        chosen = [model]
    else:
        names = [part.sensor for part in _parts(model.classifier_, sensor)]
        chosen = [part for part in TimelinePart.all_of(model) if part.sensor in names]
    node = sensor is not None or isinstance(model, TimelinePart)
    inner = stages(program, timeline.over_features(chosen[0]) if node else model.classifier_, None)
    parts = [own.part for own in chosen]
    columns = [name for part in parts for name in part.columns]
    raw = {"parts": parts, "columns": columns, "raw": _source(program, parts, columns)}
    later = timeline.over_time(program, chosen, None if node else model.stages_)
    return inner | raw | _spellings(parts, columns, node) | later


def _spellings(parts: list[SensorPart], columns: list[str], node: bool) -> dict[str, Any]:
    """How a table may write the columns' names and cells."""
    cells, words, states = {}, [], []
    for part in parts:
        for at, name in enumerate(part.columns):
            alias = name.removeprefix(f"{part.sensor}.") if node else name
            cells[name] = (
                name.strip(),
                alias.strip(),
                part.units.get(at, ""),
                part.levels is not None,
            )
            marks = [mark for mark in part.missing_values.get(at, ()) if isinstance(mark, str)]
            words += [(columns.index(name), mark, np.nan) for mark in marks]
            for code, level in enumerate(part.levels or ()):
                # A data frame saves the code 3 as 3.0 once its column has a gap.
                forms = [level, f"{level}.0"] if level.removeprefix("-").isdecimal() else [level]
                words += [(columns.index(name), form, code) for form in forms]
                states.append((f"{name} {level}", code))
    return {
        "cells": [cells[name] for name in columns],
        "words": words,
        "states": states,
        "marks": dict.fromkeys([*MISSING_STATES, *MISSING_MARKS]),
        "state_marks": len(set(MISSING_STATES)),
    }


def _parts(model: Any, sensor: str | None) -> list[SensorPart]:
    if not isinstance(model, SensorClassifier | SensorPart):
        raise ValueError(refusal(model))
    if isinstance(model, SensorClassifier) and model.needs_readings:
        raise ValueError(REFUSED["fusion.trees"])
    parts = [model] if isinstance(model, SensorPart) else SensorPart.all_of(model)
    if chosen := [part for part in parts if sensor in (None, str(part.sensor))]:
        return chosen
    names = ", ".join(str(part.sensor) for part in parts)
    raise ValueError(f"there is no sensor {sensor!r}; choose a sensor among {names}")


def _sensor(program: Program, part: SensorPart, columns: list[str]) -> dict[str, str]:
    """The call that gives this sensor's evidence, and where its readings come from."""
    try:
        call = program.part(part.evidence, sensor=part)
    except ValueError as error:
        raise ValueError(f"sensor {part.sensor!r}: {error}") from None
    width = len(part.columns)
    program.reserve(WIDEST=width, MASSES=len(sets_of(part)))
    return {"call": call, "source": _source(program, [part], columns)}


def _source(program: Program, parts: list[SensorPart], columns: list[str]) -> str:
    """Where these sensors' columns lie among the readings, and their sentinels."""
    names = [name for part in parts for name in part.columns]
    sentinels = [
        (names.index(part.columns[at]), value)
        for part in parts
        for at, values in part.missing_values.items()
        for value in values
        if not isinstance(value, str)
    ]
    program.precise |= any(abs(value) > float(np.finfo(np.float32).max) for _, value in sentinels)
    source = program.struct(
        "source",
        count=len(names),
        positions=[columns.index(name) for name in names],
        sentinels=len(sentinels),
        sentinel_at=[at for at, _ in sentinels],
        sentinel=[value for _, value in sentinels],
    )
    return program.pointer("source", source)
