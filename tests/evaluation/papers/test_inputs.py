import pytest

from evifuse.evaluation.papers import paper_data


def write(path, columns, labels):
    header = ",".join(["label", *(f"x{at}" for at in range(columns))])
    rows = [",".join([label, *[str(row)] * columns]) for row, label in enumerate(labels * 3)]
    path.write_text("\n".join([header, *rows]))


def test_a_folder_may_hold_only_some_files(tmp_path):
    write(tmp_path / "pima.csv", 8, ["positive", "negative"])
    assert set(paper_data.load(tmp_path)) == {"Iris", "Wine", "Artificial", "Pima"}


def test_a_folder_with_none_of_the_files_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"holds none of pima\.csv"):
        paper_data.load(tmp_path)


def test_another_table_under_the_name_is_refused(tmp_path):
    write(tmp_path / "breast_cancer_wisconsin.csv", 30, ["benign", "malignant"])
    with pytest.raises(ValueError, match=r"wisconsin\.csv must have 9 columns of readings, not 30"):
        paper_data.load(tmp_path)


def test_other_vehicles_are_refused(tmp_path):
    write(tmp_path / "sensit_vehicle.csv", 100, ["car", "bus"])
    with pytest.raises(ValueError, match=r"must have the classes .*AAV"):
        paper_data.load(tmp_path)
