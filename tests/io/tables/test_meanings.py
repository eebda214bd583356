"""Numbers as people write them, counters and clocks, and names."""

from pathlib import Path

import numpy as np
import pytest

from evifuse.io.tables.read import ReadOptions, read_table
from evifuse.io.tables.roles import labelled_dataset
from evifuse.io.tables.table import TableError
from evifuse.io.tables.ticks import steady_step
from evifuse.models.sensors import resolve_sensors

CASES = Path(__file__).parent / "meanings"
ROWS = np.arange(200)
NOISE = np.random.default_rng(0).normal(size=200)
UNEVEN = np.random.default_rng(1).uniform(0.3, 1.2, 200)


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("sentinel_200.csv", (240, 3, 3, 90)),
        ("counters.csv", (90, 2, 2, 0)),
        ("imu_packet_counter.txt", (90, 3, 3, 0)),
        ("feature_names.csv", (90, 2, 6, 0)),
        ("hard_space.csv", (90, 2, 2, 0)),
        ("words_for_missing.csv", (90, 2, 2, 4)),
        ("dash_missing.csv", (90, 3, 3, 6)),
    ],
)
def test_files_as_loggers_write_them(name, right):
    data, _ = labelled_dataset(read_table(CASES / name), "label")
    summary = data.summary()
    assert (
        summary["rows"],
        len(data.sensors),
        data.readings.width,
        summary["missing_cells"],
    ) == right
    assert len(summary["classes"]) == 2


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("thousands.csv", "'1,147' is ambiguous"),
        ("grafana_formatted.csv", "mixed units.*'kW'.*'W'"),
    ],
)
def test_files_with_two_readings_are_refused(name, cause):
    with pytest.raises(TableError, match=cause):
        labelled_dataset(read_table(CASES / name), "label")


@pytest.fixture
def numbers(tmp_path):
    def numbers(cells, decimal=None):
        path = tmp_path / "t.csv"
        path.write_text("x;label\n" + "".join(f"{cell};a\n" for cell in cells), "utf-8")
        options = ReadOptions(";", decimal, header=True, footer=0)
        return read_table(path, options).numbers(["x"])["x"].to_list()

    return numbers


@pytest.mark.parametrize(
    ("cells", "decimal", "right"),
    [
        (["878", "1,147"], ".", [878, 1147]),
        (["878", "1,147"], ",", [878, 1.147]),
        (["8.5", "1,147"], None, [8.5, 1147]),
        (["1,147", "2,000,000"], None, [1147, 2e6]),
        (["1,147.5", "-1,000"], None, [1147.5, -1000]),
        (["1.147,5", "2.000"], None, [1147.5, 2000]),
        (["0,147", "1,147"], None, [0.147, 1.147]),
        (["1.147", "878"], None, [1.147, 878]),
        (["1\u202f147,5", "2 000"], None, [1147.5, 2000]),
        (["1'147.5", "12"], None, [1147.5, 12]),
        (["18.6 °C", "-", "\u22122 °C"], None, [18.6, None, -2]),
        (["39,1%", "40%"], None, [39.1, 40]),
        (["1,200 µg/m³", "8.5 µg/m³"], None, [1200, 8.5]),
        (["1e3 m/s2", "2 m/s2"], None, [1000, 2]),
    ],
)
def test_marks_and_units(numbers, cells, decimal, right):
    assert numbers(cells, decimal) == right


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["878"] * 300 + ["1,147"], "row 302.*ambiguous"),
        (["5 mW", "5 MW"], "mixed units"),
        (["5 V", "6 V", "7"], "'7' is not a number in 'V'"),
        (["900", "950", "1.2k"], "'1.2k' is not a number"),
        (["1.5", "2,5"], "not a number"),
        (["1.5", "12,34,5"], "not a number"),
    ],
)
def test_doubtful_numbers_are_refused(numbers, cells, cause):
    with pytest.raises(TableError, match=cause):
        numbers(cells)


CLOCKS = {
    "wraps": (ROWS + 200) % 256,
    "four bits": ROWS % 16,
    "gaps": 500 + np.cumsum(1 + (NOISE > 0) + 40 * (NOISE > 2)),
    "reboots": np.r_[np.cumsum(UNEVEN[:120]), np.cumsum(UNEVEN[120:])],
    "milliseconds": (52_000 + 100 * ROWS + 3 * NOISE).round(),
    "rounded days": (45_000 + ROWS / 1440).round(5),
    "newest first": 2_460_000.5 - ROWS / 24,
    "several rows a tick": 36_000 + ROWS // 4,
    "every second row": 500 + ROWS // 2,
    "every fifth row, from mid-tick": 2 + (ROWS + 3) // 5,
    "few ticks": ROWS // 16,
    "every third row, with a wrap": 100 + (ROWS // 3 + 30) % 64,
    "shuffled": np.random.default_rng(0).permutation(ROWS) * 0.02,
}
READINGS = {
    "drift": 20 + ROWS / 50 + NOISE / 20,
    "clean drift": 20 + ROWS / 10 + NOISE / 100,
    "warming": 60 * (1 - np.exp(-ROWS / 60)),
    "coarse drift": (400 + ROWS / 8 + NOISE / 2).round(),
    "whole drift": (400 + 2 * ROWS + NOISE).round(),
    "slow whole drift": (20 + ROWS / 7 + NOISE / 5).round(),
    "even tenths": (20 + ROWS / 50).round(1),
    "held between polls": np.repeat((400 + 5 * NOISE[:50]).round(), 4),
    "a rig's speeds": 500 + 250 * (ROWS // 16),
    "a rig's sweeps": 500 + 100 * (ROWS // 3 % 30),
    "a rig's loads": 10 * (ROWS // 19),
    "even discharge": 100 - ROWS // 5,
    "battery": 100 - np.cumsum(NOISE > 1),
    "wave": np.sin(ROWS / 20),
    "constant": np.ones(200),
    "switch": ROWS // 5 % 2,
}


@pytest.mark.parametrize("name", [*CLOCKS, *READINGS])
def test_a_clock_is_known_by_how_it_moves(name):
    assert (steady_step((CLOCKS | READINGS)[name].astype(float)) is not None) == (name in CLOCKS)


@pytest.mark.parametrize(
    ("names", "sensors"),
    [
        ("pm2.5 pm2.5_max pm10", "pm2.5 pm2.5_max pm10"),
        ("pm2.5.mean pm2.5.max air.q_0.1", "pm2.5 air"),
        ("node1.0 node1.1 node2.1 node2.2 imu.3", "node1 node2 imu"),
    ],
)
def test_a_decimal_point_names_no_sensor(names, sensors):
    assert list(resolve_sensors(None, len(names.split()), names.split())) == sensors.split()
