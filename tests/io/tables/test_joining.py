import pytest

from evifuse.io.tables.joining import read_joined
from evifuse.io.tables.roles import labelled_dataset
from evifuse.io.tables.table import TableError

RADAR = "track,x,y,label\n7,1.5,2,a\n5,3,4,b\n9,5,6,a\n"


@pytest.fixture
def join(tmp_path):
    def join(camera, key="track"):
        paths = [tmp_path / "radar.csv", tmp_path / "camera.csv"]
        for path, text in zip(paths, [RADAR, camera], strict=True):
            path.write_text(text)
        return labelled_dataset(read_joined(paths, key), "label")[0]

    return join


def test_an_absent_row_is_a_missing_reading(join):
    data = join("Track;x;Label\n2;0,5;b\n7;8;a\n")
    assert data.sensors == {"radar": ["radar.x", "radar.y"], "camera": ["camera.x"]}
    assert data.readings.rows() == [(1.5, 2, 8), (3, 4, None), (5, 6, None), (None, None, 0.5)]
    assert data.labels.tolist() == list("abab")


@pytest.mark.parametrize(
    ("camera", "key", "message"),
    [
        ("track,x\n7,1\n", None, "--id"),
        ("track,x\n7,1\n7,2\n", "track", "row 3, column 'track': the id '7' is in row 2 too"),
        ("track,x\n07,1\n", "track", "shares no id"),
        ("track,x,label\n7,1,b\n", "track", "id '7', column 'label': 'b' contradicts 'a'"),
        ("track,x\n7,1\n8,2\n", "track", "id '8', column 'label': the label is empty"),
        ("track,x\n7,1\n5,far\n", "track", "id '5', column 'camera.x': 'far'"),
    ],
)
def test_refusals(join, camera, key, message):
    with pytest.raises(TableError, match=message):
        join(camera, key)
