import re
from base64 import b64decode
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import polars as pl
import pytest
from small import shrink
from typer.testing import CliRunner

from evifuse.cli.app import app
from evifuse.evaluation import comparison

CLASSES = ["<script>alert(1)</script>", r"$\nope{$", "_hidden", "轿车", "W" * 90]
SENSORS = ["<img src=x id=in>", "$5 or $6", "_raw", "雷达", "{{ 7 * 7 }}", "s" * 90]


@pytest.fixture(scope="module", autouse=True)
def small_models():
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch)
        yield


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def table(classes, sensors, rows=120, noise=0.8):
    rng, y = np.random.default_rng(0), np.arange(rows) % len(classes)
    readings = {name: y + noise * rng.normal(size=rows) for name in sensors}
    return pl.DataFrame({**readings, "label": np.array(classes)[y]})


def evaluate(frame, folder, method="rdsrc"):
    frame.write_csv(folder / "a&b.csv")
    report = folder / "report.html"
    result = run(
        "evaluate", folder / "a&b.csv", "--folds", 2, "--method", method, "--report", report
    )
    assert result.exit_code == 0, result.exception or result.stderr
    return report


def plotted_text(report):
    pictures = re.findall(r"base64,([^\"]+)", report.read_text("utf-8"))
    return {text for svg in pictures for text in ElementTree.fromstring(b64decode(svg)).itertext()}


def visit(browser, report, width):
    """The page's text, once it has proved to fit, to draw and to need nothing else."""
    page, requests = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("script, #in, img:not([src^='data:'])").count() == 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    return page.inner_text("body")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return evaluate(table(CLASSES, SENSORS), tmp_path_factory.mktemp("awkward"), "fusion")


@pytest.mark.parametrize("width", [390, 1200])
def test_markup_in_names_stays_text_in_a_browser(browser, awkward, width):
    text = visit(browser, awkward, width)
    assert all(name in text for name in [*SENSORS, CLASSES[0], "a&b.csv"])
    assert re.search(r"\nUse .*Does fusion beat.*Which sensors matter", text, re.DOTALL)


def test_names_stay_text_in_the_plots(awkward):
    assert plotted_text(awkward) >= {*SENSORS[:5], r"$\nope{$ (1)", "轿车 (5)"}


def test_many_sensors_and_classes_fit_a_phone(browser, tmp_path):
    frame = table([f"activity_{k}" for k in range(19)], [f"sonar{s}" for s in range(24)], 190)
    report = evaluate(frame, tmp_path)
    assert "24 sensors · 19 classes" in visit(browser, report, 390)
    assert {f"sonar{s}" for s in range(24)} <= plotted_text(report)


@pytest.fixture(scope="module")
def papers(tmp_path_factory):
    report = tmp_path_factory.mktemp("papers") / "papers.html"
    assert run("reproduce", "--report", report).exit_code == 0
    return report


@pytest.mark.parametrize("width", [390, 1200])
def test_the_papers_report_in_a_browser(browser, papers, width):
    text = visit(browser, papers, width)
    assert all(part in text for part in ["0.8882\n0.8882", "Figure 6", "for lack of pima.csv"])


def test_it_says_when_fusion_does_not_help(tmp_path):
    frame = table(["a", "b"], ["n1", "n2"], noise=50).with_columns(
        table(["a", "b"], ["good"], noise=0.01)["good"]
    )
    page = evaluate(frame, tmp_path).read_text("utf-8")
    assert "Fusion does not help here" in page
    assert "That sensor is <b><bdi>good" in page


@pytest.mark.parametrize("method", ["fusion", "dset"])
@pytest.mark.parametrize(
    "frame",
    [
        table(["a", "b"], ["only"]),
        table(["a", "b"], ["x", "y"], rows=8),
        table(["a", "b"], ["x", "y"], noise=0.001),
        table(["a", "b"], ["x", "y"]).with_columns(
            y=pl.when(pl.col("y") > 1).then("y"),
            door=pl.when(pl.col("x") > 0).then(pl.lit("open")).otherwise(pl.lit("shut")),
        ),
    ],
    ids=["one sensor", "tiny", "no errors", "gaps and states"],
)
def test_odd_tables_give_a_whole_report(tmp_path, frame, method):
    report = evaluate(frame, tmp_path, method)
    words = re.sub(r'src="[^"]*"', "", report.read_text("utf-8")) + " ".join(plotted_text(report))
    assert "A typical right answer" in words
    assert not re.search(r"\b(nan|inf|None)\b", words)


def test_the_callers_matplotlib_settings_neither_matter_nor_change(tmp_path):
    frame = table(["a", "b"], ["x", "y"])
    plain = evaluate(frame, tmp_path).read_bytes()
    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        assert evaluate(frame, tmp_path).read_bytes() == plain
        assert mpl.rcParams["font.size"] == 30


@pytest.mark.parametrize(
    ("name", "cause"),
    [("data.html", "is an input"), ("no/r.html", "no folder"), ("notes.csv", "end in .html")],
)
def test_a_bad_destination_is_refused_before_any_work(tmp_path, monkeypatch, name, cause):
    monkeypatch.setattr(comparison, "compare", lambda *_: pytest.fail("the work began"))
    (tmp_path / "data.html").write_text(text := table(["a", "b"], ["x", "y"]).write_csv())
    result = run("evaluate", tmp_path / "data.html", "--report", tmp_path / name)
    assert (result.exit_code, cause in result.stderr) == (1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


def test_a_failed_run_keeps_the_old_report(tmp_path):
    table(["a", "b"], ["x"]).write_csv(tmp_path / "data.csv")
    (old := tmp_path / "old.html").write_text("old")
    assert run("evaluate", tmp_path / "data.csv", "--label", "nope", "--report", old).exit_code == 1
    assert (old.read_text(), len(list(tmp_path.iterdir()))) == ("old", 2)
