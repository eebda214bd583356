from types import SimpleNamespace

import pytest

from evifuse.io.tables.read import read_table
from evifuse.io.tables.roles import labelled_dataset, readings_for
from evifuse.io.tables.table import TableError

TEXT = """\
,Label,Group,split,imu.x,IMU.y,gps,when,spare
0,a,1,0,1,2,3,2020-01-01,
1,b,1,0,4,5,6,2020-01-02,
2,a,2,1,7,8,,2020-01-03,
"""


@pytest.fixture
def table(tmp_path):
    def table(text=TEXT):
        (tmp_path / "t.csv").write_text(text)
        return read_table(tmp_path / "t.csv")

    return table


def test_default_roles(table):
    data, notes = labelled_dataset(table(), "label")
    assert data.sensors == {"imu": ["imu.x", "IMU.y"], "gps": ["gps"]}
    assert data.groups.tolist() == ["1", "1", "2"]
    assert set(notes) == {
        "Ignored 'split' (a reserved name).",
        "Ignored 'column1' (an unnamed row index).",
        "Ignored 'when' (dates or times).",
        "Ignored 'spare' (empty).",
    }


@pytest.mark.parametrize("columns", ["imu.x, imu.y", "5,6", "5-6", "imu*"])
def test_sensors_can_be_asked_for(table, columns):
    data, _ = labelled_dataset(table(), "2", sensors={"i": columns, "g": "group"})
    assert data.sensors == {"i": ["imu.x", "IMU.y"], "g": ["Group"]}
    assert data.readings.columns == ["Group", "imu.x", "IMU.y"]
    assert data.groups is None


def test_the_group_column_is_no_sensor_when_another_is_the_group(table):
    data, _ = labelled_dataset(table(), "label", group="split", ignore=["gps"])
    assert list(data.sensors) == ["imu"]
    assert data.groups.tolist() == ["0", "0", "1"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TEXT, {"sensors": {"all": "*"}}, "is the label"),
        (TEXT, {"group": "label"}, "both the label and the group"),
        (TEXT.replace("1,b", "1,"), {}, "row 3, column 'Label': the label is empty"),
        (TEXT.replace("1,b", "1,a"), {}, "two classes"),
        (TEXT.replace("2,a", "2,c"), {}, "is this the label column"),
        (TEXT.replace(",6,", ",six,"), {}, "row 3, column 'gps': 'six'"),
        ("label,t\na,20 C\nb,70 F\na,22 C\n", {}, "row 3, column 't': mixed units"),
        ("label,t\na,x\nb,y\na,z\n", {}, "no column of numbers"),
    ],
)
def test_refusals(table, text, options, message):
    with pytest.raises(TableError, match=message):
        labelled_dataset(table(text), "label", **options)


def test_a_model_finds_its_columns_by_name(table):
    model = SimpleNamespace(feature_names_in_=["GPS", "imu.x"])
    readings, _ = readings_for(model, table())
    assert readings.to_dict(as_series=False) == {"GPS": [3, 6, None], "imu.x": [1, 4, 7]}
    with pytest.raises(TableError, match="lacks the model's 'GPS'"):
        readings_for(model, table("imu.x,b\n1,2\n"))


def test_a_row_that_every_sensor_missed_is_kept(table):
    model = SimpleNamespace(feature_names_in_=["a", "b"])
    readings, _ = readings_for(model, table("a,b\n1,2\n,\n\n3,4\n"))
    assert readings.rows() == [(1, 2), (None, None), (3, 4)]


@pytest.mark.parametrize(
    ("name", "cell", "note"),
    [
        ("door", lambda i: ["open", "shut", "none"][i % 3], "Categorical sensors: 'door (state)'"),
        ("door.is", lambda i: ["open", "shut", ""][i % 3], "Categorical sensors: 'door.is'"),
        ("tag", lambda i: chr(65 + i % 26) + chr(65 + i // 26), "too many different values"),
        ("tag", lambda i: f"S{i // 20}", "like ids"),
        ("subject", lambda i: ["ann", "bo", "cy"][i % 3], "like ids"),
        ("day", lambda i: f"2020-01-0{i // 20 + 1}", "dates or times"),
        ("kind", lambda i: ["car", "van"][i % 2], "a copy of the label"),
    ],
)
def test_states_are_sensors_and_ids_are_not(table, name, cell, note):
    text = f"label,door.angle,{name}\n" + "".join(
        f"{i % 2},{i * i % 7},{cell(i)}\n" for i in range(60)
    )
    data, (said,) = labelled_dataset(table(text), "label")
    assert note in said
    assert ([name] in data.sensors.values()) == note.startswith("Categorical")


def test_codes_can_be_declared_categorical(table):
    text = "label,mode\na,1\nb,2.0\na,?\nb,2\n"
    data, _ = labelled_dataset(table(text), "label", categorical=["mode"])
    assert data.readings["mode"].to_list() == ["1", "2", None, "2"]
    assert data.one_hot().readings.rows() == [(1, 0), (0, 1), (None, None), (0, 1)]
