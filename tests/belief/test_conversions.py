"""Constructors, other forms of a mass, changes of frame, and display."""

from xml.etree import ElementTree

import numpy as np
import pyds
import pytest
from belief.oracle import assert_same, random_mass
from evtools import conversions
from hypothesis import given
from hypothesis import strategies as st

from evifuse.belief import Frame, Mass, TooLargeError, combine

FRAME, LARGE = Frame(list("abcd")), Frame(range(1000))
NAMES = st.text("abc <&", min_size=1, max_size=3)
FORMS = {
    "belief": conversions.mtobel,
    "plausibility": conversions.mtopl,
    "commonality": conversions.mtoq,
    "implicability": conversions.mtob,
    "conjunctive_weight": conversions.mtow,
    "disjunctive_weight": conversions.mtov,
}


@st.composite
def masses(draw, labels=NAMES, shapes=((), (3,), (2, 2))):
    frame = Frame(draw(st.lists(labels, min_size=1, max_size=7, unique_by=(str, lambda x: x))))
    kind = draw(st.sampled_from(["singletons", "dense", "sparse"]))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    return random_mass(rng, frame, kind, draw(st.sampled_from(shapes)))


@pytest.mark.parametrize("form", FORMS)
def test_forms_match_evtools(form):
    batch = random_mass(np.random.default_rng(0), FRAME, "dense", 5)
    expected = [FORMS[form](row.copy()) for row in batch.as_dense()]
    np.testing.assert_allclose(batch.as_function(form), expected, atol=1e-12)
    np.testing.assert_allclose(Mass.from_function(FRAME, form, expected).values, batch.values)
    if not form.endswith("weight"):
        by_set = [getattr(batch, form)(FRAME.decode(mask)) for mask in range(16)]
        np.testing.assert_allclose(np.transpose(by_set), expected, atol=1e-12)


@given(masses(), st.sampled_from(list(FORMS)[:5]))
def test_forms_round_trip_with_no_new_focal_sets(mass, form):
    back = Mass.from_function(mass.frame, form, mass.as_function(form))
    np.testing.assert_allclose(back.as_dense(), mass.as_dense(), atol=1e-12)
    assert back.as_dict().keys() == mass.as_dict().keys()


@given(masses(labels=st.text() | st.integers() | st.booleans(), shapes=[(), (3,), (2, 2), (0,)]))
def test_json_round_trips(mass):
    back = Mass.from_json(mass.as_json())
    assert back.frame == mass.frame
    np.testing.assert_array_equal(back.as_dense(), mass.as_dense(), strict=True)


@given(masses(shapes=[(1,), (4,)]))
def test_data_frames_round_trip(mass):
    table = mass.as_dataframe()
    for each in (table, table.to_pandas(), table.to_arrow()):
        back = Mass.from_dataframe(mass.frame, each)
        np.testing.assert_array_equal(back.as_dense(), mass.as_dense())


def test_likelihoods_and_possibilities_match_pyds():
    rows = np.random.default_rng(0).random((8, 4)).round(1)
    rows[0] = [1, 0, 0.5, 0.5]
    for row, found in zip(rows, Mass.from_likelihoods(FRAME, rows), strict=True):
        expected = pyds.MassFunction.gbt(list(zip(FRAME, row, strict=True)))
        assert_same(found, dict(expected), atol=1e-12)
    rows /= rows.max(1, keepdims=True)
    for row, found in zip(rows, Mass.from_possibilities(FRAME, rows), strict=True):
        expected = pyds.MassFunction.from_possibility(dict(zip(FRAME, row, strict=True)))
        assert_same(found, dict(expected), atol=1e-12)


def test_rows_of_likelihoods_may_each_leave_other_classes_open():
    rows = np.eye(1000)[:60] + 0.5 * np.eye(1000)[500:560]
    masses = Mass.from_likelihoods(LARGE, rows[[*range(60), 3]])
    assert masses[60].as_dict() == {(3,): 0.5, (3, 503): 0.5}
    np.testing.assert_allclose(masses.class_plausibilities()[:60], rows)


def test_tiny_likelihoods_keep_their_ratios():
    mass = Mass.from_likelihoods(FRAME, [1e-200, 3e-200, 0, 0])
    np.testing.assert_allclose(mass.pignistic(), [0.25, 0.75, 0, 0])


def test_probabilities_support_and_confusion():
    assert Mass.from_probabilities(FRAME, [0.5, 0, 0.5, 0]).as_dict() == {("a",): 0.5, ("c",): 0.5}
    simple = Mass.from_support(FRAME, ["a", "b"], [0.25, 1])
    assert simple.mass(["a", "b"]).tolist() == [0.25, 1]
    assert simple.mass(FRAME).tolist() == [0.75, 0]
    frame, counts = Frame(["van", "car", "bus"]), [[6, 1, 0], [3, 2, 0], [0, 0, 0]]
    expected = [[0.25, 0.5, 0, 0.25], [0.6, 0.3, 0, 0.1], [0, 0, 0, 1]]
    for labels in (["car", "van", "bus"], np.array(["car", "van", "bus"])):
        np.testing.assert_allclose(Mass.from_confusion(frame, labels, counts).values, expected)
    assert Mass.from_confusion(frame, "van", counts).mass("van") == 0.6


def test_sensors_with_different_vocabularies():
    coarse, meanings = Frame(["small", "d"]), {"small": ["a", "b", "c"]}
    said = Mass.from_dict(coarse, {"small": 0.7, "d": 0.1, coarse: 0.2})
    refined = said.refine(FRAME, meanings)
    assert refined.as_dict() == {("a", "b", "c"): 0.7, ("d",): 0.1, FRAME.labels: 0.2}
    assert_same(refined.coarsen(coarse, meanings), said)
    fine = random_mass(np.random.default_rng(0), FRAME, "dense", 3)
    coarsened = fine.coarsen(coarse, meanings)
    np.testing.assert_allclose(coarsened.belief("small"), fine.belief(list("abc")))
    np.testing.assert_allclose(coarsened.plausibility("small"), fine.plausibility(list("abc")))


def test_a_thousand_classes():
    contour = np.zeros((2, 1000))
    contour[:, [5, 700, 999]] = [[1, 0.5, 0.25], [0.5, 1, 0]]
    for build in (Mass.from_possibilities, Mass.from_likelihoods):
        mass = build(LARGE, contour)
        np.testing.assert_allclose(mass.class_plausibilities(), contour)
        assert_same(Mass.from_json(mass.as_json())[0], mass[0])
        assert_same(Mass.from_dataframe(LARGE, mass.as_dataframe())[1], mass[1])
    halves, meanings = Frame(["low", "high"]), {"low": range(500), "high": range(500, 1000)}
    assert mass.coarsen(halves, meanings).belief("high").tolist() == [0, 0.5]
    high = Mass.from_support(halves, "high").refine(LARGE, meanings)
    assert combine([mass[1], high]).mass(700) == 1


@pytest.mark.parametrize(
    "explode",
    [
        lambda: Mass.from_likelihoods(LARGE, np.full(1000, 0.5)),
        lambda: Mass.from_possibilities(
            LARGE, np.argsort(np.random.default_rng(0).random((3000, 1000))) / 999
        ),
        lambda: Mass.vacuous(LARGE).as_function("belief"),
        lambda: Mass.vacuous(Frame(range(20)), 10_000).as_dense(),
    ],
)
def test_what_would_explode_is_refused(explode):
    with pytest.raises(TooLargeError, match="limit"):
        explode()


GOOD, VACUOUS = [1, 0, 0, 0], Mass.vacuous(FRAME)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Mass.from_probabilities(FRAME, [GOOD, [1, 1, 0, 0]]), "row 1 sum to 2"),
        (lambda: Mass.from_possibilities(FRAME, [GOOD, [0.5] * 4]), "of 1 in row 1"),
        (lambda: Mass.from_likelihoods(FRAME, [GOOD, [0, np.nan, 0, 0]]), "nan in row 1"),
        (lambda: Mass.from_likelihoods(FRAME, [GOOD, [0] * 4]), "is 0 in row 1"),
        (lambda: Mass.from_support(FRAME, "a", [0, 2]), "support .* 2.0 in row 1"),
        (lambda: Mass.from_confusion(FRAME, ["a", "z"], np.eye(4)), "'z' in row 1"),
        (lambda: Mass.from_confusion(FRAME, "a", np.eye(4) / 2), "must hold counts"),
        (lambda: Mass.from_function(Frame([0, 1]), "belief", [[0, 0.7, 0.7, 1]]), "row 0 .* neg"),
        (lambda: Mass.from_function(Frame([0]), "belief", [0, np.nan]), "NaN"),
        (lambda: Mass.from_json("[" * 100_000), "not JSON"),
        (lambda: Mass.from_json('{"frame": [1], "focal": [{"set": 1}]}'), "focal set 0"),
        (lambda: Mass.from_support(Frame(["a", "b", "a|b"]), ["a", "b"]).as_dataframe(), "ambig"),
        (lambda: Mass.from_dataframe(LARGE, Mass.from_support(FRAME, "a").as_dataframe()), "'a'"),
        (lambda: VACUOUS.coarsen(Frame(["x"]), {"x": ["a", "b", "c"]}), "stands for 'd'"),
    ],
)
def test_bad_input_is_located(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_the_notebook_table_keeps_labels_as_text():
    mass = Mass.from_support(Frame(["<script>", "b&"]), "<script>", 0.75)
    for shown, row in [
        (mass, ["'<script>'", "0.75", "0.75", "1"]),
        (mass[None], ["0", "0.75", "0.25"]),
    ]:
        table = ElementTree.fromstring(shown._repr_html_())
        assert table.find(".//script") is None
        assert [cell.text for cell in table.find("tbody/tr")] == row


def test_large_masses_show_their_heaviest_sets():
    mass = Mass.from_probabilities(LARGE, np.r_[np.full(999, 0.5 / 999), 0.5])
    assert "999: 0.5, ..." in repr(mass)
    assert "984 lighter sets" in mass._repr_html_()


@pytest.mark.parametrize("classes", [1, 2, 6, 9])
@pytest.mark.parametrize("rows", [1, 11])
def test_tiny_plausibilities_keep_their_digits(classes, rows):
    masses = 10 ** np.random.default_rng(0).uniform(-200, 0, (rows, 2**classes))
    mass = Mass.from_dense(Frame(range(classes)), masses / masses.sum(axis=1, keepdims=True))
    sets = np.arange(2**classes)
    expected = mass.values @ (sets[:, None] & sets != 0)
    assert np.allclose(mass.as_function("plausibility"), expected, 1e-13, 0)


def test_weights_of_nearly_dogmatic_masses_leave_nothing_on_the_empty_set():
    shares = np.random.default_rng(0).dirichlet(np.ones(3), 300).T
    mass = Mass.from_dict(FRAME, dict(zip(["b", ("a", "c"), ("b", "c")], shares, strict=True)))
    weights = mass.discount(1 - 1e-15).as_function("conjunctive_weight")
    assert not Mass.from_function(FRAME, "conjunctive_weight", weights).mass(()).any()
