import pickle

import numpy as np
import pytest
from belief.marks import compiled
from belief.oracle import assert_same, exact, random_mass

from evifuse.belief import Frame, Mass, TotalConflictError

FRAME = Frame(["car", "van", "bus"])
RADAR = Mass.from_dict(FRAME, {"car": 0.6, ("car", "van"): 0.3, FRAME: 0.1})
KINDS = ["singletons", "dense", "sparse"]


def test_queries():
    assert RADAR.mass("car") == 0.6
    assert RADAR.mass(()) == RADAR.mass("bus") == 0
    assert RADAR.belief(["van", "car"]) == pytest.approx(0.9)
    assert RADAR.plausibility("van") == pytest.approx(0.4)
    assert RADAR.as_dense().tolist() == [0, 0.6, 0, 0.3, 0, 0, 0, 0.1]
    assert RADAR.as_dict() == {("car",): 0.6, ("car", "van"): 0.3, FRAME.labels: 0.1}
    assert "('car', 'van'): 0.3, frame: 0.1" in repr(RADAR)


def test_a_label_is_one_class_even_if_it_is_iterable():
    frame = Frame(["c", "a", "r", "car", ("c", "a")])
    assert frame.encode("car") == 8
    assert frame.encode(("c", "a")) == 16
    assert frame.encode(["c", "a"]) == 3
    with pytest.raises(ValueError, match="'arc' is not a class"):
        frame.encode("arc")


@pytest.mark.parametrize(
    ("labels", "message"), [([], "at least one"), ([1, 2, 1], "more than once"), ("ab", "list")]
)
def test_bad_frames(labels, message):
    with pytest.raises(ValueError, match=message):
        Frame(labels)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("classes", [1, 2, 4])
def test_views_of_a_batch_agree(kind, classes):
    frame = Frame(range(classes))
    batch = random_mass(np.random.default_rng(0), frame, kind, (2, 3))
    sets = exact(batch[1, 2])
    shares = np.array([float(sum(x / len(a) for a, x in sets.items() if i in a)) for i in frame])
    assert batch.pignistic()[1, 2] == pytest.approx(shares / shares.sum())
    for i in frame:
        assert batch.class_beliefs()[..., i] == pytest.approx(batch.belief(i))
        assert batch.class_plausibilities()[..., i] == pytest.approx(batch.plausibility(i))
    for copy in (
        Mass.from_dense(frame, batch.as_dense()),
        Mass.from_dict(frame, batch.as_dict()),
        pickle.loads(pickle.dumps(batch)),
    ):
        assert_same(copy[1, 2], sets)
        assert not copy.values.flags.writeable


def test_as_singletons_looks_at_the_masses_and_not_the_layout():
    dense = Mass.from_dense(FRAME, [0, 0.5, 0, 0, 0.25, 0, 0, 0.25])
    assert dense.as_singletons().tolist() == [0.5, 0, 0.25, 0.25]
    assert RADAR.self_combine(0).as_singletons().tolist() == [0, 0, 0, 1]
    with pytest.raises(ValueError, match=r"\('car', 'van'\) has mass"):
        RADAR.as_singletons()


def test_indexing_stacking_and_concatenating():
    batch = random_mass(np.random.default_rng(0), FRAME, "singletons", (4,))
    stacked = Mass.stack([batch, RADAR], axis=-1)
    assert (stacked.shape, len(stacked)) == ((4, 2), 4)
    assert_same(stacked[..., 1][3], RADAR)
    assert_same(stacked[np.array([False, False, True, False]), 0][0], batch[2])
    joined = Mass.concatenate([batch, RADAR, batch[:2]])
    assert joined.shape == (7,)
    assert_same(joined[4], RADAR)
    with pytest.raises(IndexError):
        batch[0, 0]


def test_a_mass_is_immutable():
    values = np.full((2, 4), 0.25)
    mass = Mass.from_singletons(FRAME, values)
    values[:] = 0
    assert mass.mass("car").tolist() == [0.25, 0.25]
    with pytest.raises(ValueError, match="read-only"):
        mass.as_singletons()[0] = 1
    with pytest.raises(AttributeError):
        mass.values = values


def test_unchecked_input_is_not_copied_or_locked():
    values = np.full((4, 2), 0.25).T
    assert np.shares_memory(Mass.from_singletons(FRAME, values, check=False).values, values)
    assert values.flags.writeable


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([np.nan, 0, 0, 1], "hold NaN"),
        ([-0.1, 0.1, 0, 1], "hold the negative value -0.1"),
        ([0.5, 0.5, 0.5, 0.5], "sum to 2, not 1"),
        ([0, 0, 0, 0], "sum to 0"),
        ([np.inf, 0, 0, 0], "sum to inf"),
    ],
)
@compiled
def test_invalid_masses_name_the_row(row, message):
    values = np.full((100_000, 4), 0.25)
    values[99_998] = row
    with pytest.raises(ValueError, match=f"in row 99998 {message}"):
        Mass.from_singletons(FRAME, values)
    with pytest.raises(ValueError, match=r"in row \(49999, 0\)"):
        Mass.from_singletons(FRAME, values.reshape(-1, 2, 4))


def test_rounding_errors_are_mended():
    values = np.random.default_rng(0).dirichlet(np.ones(4), 500).astype(np.float32)
    values[0] = [0.5, 0.5, 0, -1e-8]
    mended = Mass.from_singletons(FRAME, values).as_singletons()
    assert mended.min() == 0
    np.testing.assert_allclose(mended.sum(axis=1), 1, rtol=1e-14)


def test_discount_broadcasts():
    discounted = RADAR.discount([1, 0.5, 0])
    assert discounted.mass("car").tolist() == [0.6, 0.3, 0]
    assert discounted.mass(FRAME) == pytest.approx([0.1, 0.55, 1])


def test_all_mass_on_the_empty_set_is_total_conflict():
    mass = Mass.from_dict(FRAME, {(): [0.5, 1], "car": [0.5, 0]})
    for undefined in (mass.pignistic, lambda: mass.self_combine(2)):
        with pytest.raises(TotalConflictError, match="in row 1"):
            undefined()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Mass.from_singletons(FRAME, [0.5, 0.5, 0]), "needs 4 values"),
        (lambda: Mass.from_dense(FRAME, "much"), "array of numbers"),
        (lambda: Mass.from_dict(FRAME, {"car": 0.5, ("car",): 0.5}), "twice"),
        (lambda: Mass.from_dict(FRAME, {}), "sum to 0"),
        (lambda: RADAR.discount([0.5, 1.5]), "is 1.5 in row 1"),
        (lambda: RADAR.discount(np.nan), "is nan"),
        (lambda: RADAR.self_combine(-1), "is -1"),
        (lambda: RADAR.self_combine(1.5), "must be integers"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
