"""Long tables, which have a row for each reading: time, sensor and value."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from evifuse.io.tables.identifiers import is_id_name
from evifuse.io.tables.table import Table, TableError

_SENSORS = (
    *("entity_id", "_measurement", "sensor", "sensor_id", "sensor_name", "entity", "topic", "tag"),
    *("tagname", "tag_name", "signal", "series", "device", "device_id", "measurement", "name"),
)
_CHANNELS = ("_field", "channel", "field", "axis", "variable", "metric", "parameter", "key")
VALUES = ("_value", "value", "state", "reading", "val")
_INFLUX_OWN = ("column1", "result", "table", "_start", "_stop")
_MOST_SERIES = 1000
_ENTITY_ID = re.compile(
    r"""(sensor|binary_sensor|input_(boolean|number|select)|switch|light|lock|cover|fan|climate
    |media_player|person|device_tracker|number|select|sun|weather)\.[a-z0-9_]+""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Long:
    """The columns of a long table.

    Attributes
    ----------
    keys : tuple of str
        The columns whose cells, joined by dots, name a row's series. An empty cell is passed over.
    value : str
    spare : tuple of str
        The other columns of numbers, which may mean that the table is wide after all.
    """

    keys: tuple[str, ...]
    value: str
    spare: tuple[str, ...] = ()

    @classmethod
    def of(cls, table: Table, taken: Collection[str] = ()) -> Self | None:
        """The columns, if the table is long. Those `taken` have another role."""

        def first(names: Sequence[str]) -> list[str]:
            found = (table.named(name) or table.named(name.replace("_", " ")) for name in names)
            return [name for name in found if name and name not in taken][:1]

        keys, value = first(_SENSORS) + first(_CHANNELS), first(VALUES)
        if not keys or not value:
            return None
        others = [name for name in table.names if name not in (*keys, *value, *taken)]
        if value == ["_value"]:
            tags = [name for name in others if name not in _INFLUX_OWN]
            return cls((*keys[:-1], *tags, keys[-1]), value[0])
        # Beside other readings, a lone `name` and `state` are those of a wide table.
        several = table.cells.select(keys).n_unique() > 1
        words = table.non_numeric(others)
        spare = tuple(name for name in others if name not in words and not is_id_name(name))
        spare = () if _is_entity(keys[0]) else spare
        is_wide = spare and (not several or value[0].lower() == "state")
        return None if is_wide else cls(tuple(keys), value[0], spare)

    def spread(
        self, table: Table, keep: Sequence[str]
    ) -> tuple[Table, pl.Series, dict[str, list[str]]]:
        """The same rows with a column for each series, each row's series, and the sensors.

        Of the other columns, those to `keep` remain.
        """
        parts = [table.as_typed(key).replace("", None) for key in self.keys]
        series = pl.select(pl.concat_str(parts, separator=".", ignore_nulls=True)).to_series()
        if len(empty := (series == "").arg_true()):
            raise table.cell_error(empty, self.keys[0], "the sensor is empty")
        names = series.unique().sort().to_list()
        if len(names) > _MOST_SERIES:
            raise TableError(
                f"{table.source}, column {self.keys[0]!r} names {len(names):,} series, and a long "
                f"table takes at most {_MOST_SERIES:,}; export only the sensors that matter"
            )
        if clash := [name for name in names if name in keep]:
            raise TableError(f"{table.source}: {clash[0]!r} is both a sensor and a column")
        values = table.cells[self.value]
        columns = [values.set(series != name, None).alias(name) for name in names]
        cells = pl.DataFrame([*columns, *(table.cells[name] for name in keep)])
        owners = dict(zip(series[first := series.arg_unique()], parts[0][first], strict=True))
        sensors: dict[str, list[str]] = {}
        for name in names:
            sensors.setdefault(self._sensor(name, owners[name]), []).append(name)
        return replace(table, cells=cells), series, sensors

    def _sensor(self, name: str, owner: str | None) -> str:
        if _is_entity(self.keys[-1]) or self.keys[-1] == "_field":
            # Home Assistant's sensor.a and sensor.b are two devices, and so are two fields.
            return name
        return owner or name if len(self.keys) > 1 else name.rpartition(".")[0] or name


def is_entity_id(name: str) -> bool:
    """Whether a name is such as Home Assistant's ``sensor.den_co2``."""
    return bool(_ENTITY_ID.fullmatch(name))


def _is_entity(column: str) -> bool:
    return column.lower().replace(" ", "_") == "entity_id"
