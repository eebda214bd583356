from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from evifuse.io.tables.roles import labelled_dataset
from evifuse.io.tables.table import Table

ROWS = np.arange(60)
SHUFFLED = np.random.default_rng(0).permutation(ROWS)
# Over a new year, and with no day above 12 after it.
MOMENTS = [datetime(2023, 12, 30, 1) + timedelta(hours=5 * row) for row in range(60)]


def read(order=SHUFFLED, options=None, **columns):
    """The rows' true positions as they were read, the time columns, and the notes."""
    cells = pl.DataFrame({"x": ROWS + 0.5, "label": ROWS // 10 % 2, **columns})[order]
    cells = cells.with_columns(pl.col("x") ** 4)  # A reading, from which the position follows.
    data, notes = labelled_dataset(Table("t", cells, pl.Series(ROWS)), "label", **options or {})
    places = (data.readings["x"] ** 0.25).cast(int)
    assert (data.labels.astype(int) == places.to_numpy() // 10 % 2).all()
    return places.to_list(), data.time_columns, " ".join(notes)


def written(form, moments=MOMENTS):
    return [moment.strftime(form) for moment in moments]


@pytest.mark.parametrize(
    "columns",
    [
        {"time": ROWS / 2},
        {"ts": 1_700_000_000 + ROWS},
        {"taken": MOMENTS},
        {"taken": [moment - MOMENTS[0] for moment in MOMENTS]},
        {"taken": written("%Y-%m-%dT%H:%M:%S.%fZ")},
        {"taken": written("%Y-%m-%d %H:%M:%S+02:00")},
        {"taken": written("%d.%m.%Y %H:%M")},
        {"taken": written("%d/%m/%y %H:%M:%S,%f")},
        {"taken": written("%m/%d/%Y %I:%M %p")},
        {"taken": written("%m/%d/%Y %H:%M", [m + timedelta(days=30) for m in MOMENTS])},
        {"taken": written("%b %d, %Y %H:%M")},
        {"taken": [f"{9 + row // 30}:{row % 30:02}" for row in ROWS]},
        {"date": written("%d/%m/%Y"), "clock": written("%H:%M:%S")},
        {"date": ROWS // 24, "time": ROWS % 24},
    ],
    ids=lambda columns: " ".join(str(values[0]) for values in columns.values()),
)
def test_shuffled_rows_are_put_in_time_order(columns):
    assert read(**columns)[:2] == (list(ROWS), tuple(columns))


def test_a_table_sorted_by_class_is_put_in_time_order():
    assert read(np.argsort(ROWS // 10 % 2, kind="stable"), time=ROWS)[0] == list(ROWS)


def test_time_orders_the_rows_when_sensors_are_named_but_not_when_it_is_ignored():
    assert read(options={"sensors": {"x": "x"}}, time=ROWS)[0] == list(ROWS)
    assert read(options={"ignore": ["time"]}, time=ROWS)[:2] == (list(SHUFFLED), ())


def test_recordings_with_their_own_clocks_are_not_shuffled_together():
    rows, columns, notes = read(ROWS, time=ROWS % 10)
    assert (rows, columns) == (list(ROWS), ())
    assert "Time starts again in 'time'" in notes


def test_rows_are_ordered_within_their_groups():
    backwards = ROWS.reshape(6, 10)[:, ::-1].ravel()
    assert read(backwards, time=ROWS % 10, group=ROWS // 10)[0] == list(ROWS)


def test_a_row_with_no_time_stays_beside_the_one_before():
    times = [None if row == 7 else row for row in range(60)]
    assert read(np.roll(ROWS, 30), time=times)[0] == list(ROWS)


def test_times_that_cannot_be_read_are_reported():
    rows, columns, notes = read(taken=written("week %W, %H:%M"))
    assert (rows, columns) == (list(SHUFFLED), ())
    assert "Cannot read 'taken' as times" in notes
