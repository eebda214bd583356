"""Situations in which the default model must not be confidently wrong."""

from functools import cache

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

from evifuse import FusionClassifier
from evifuse.models.fusion import tuning
from evifuse.models.fusion.stack import Stack

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture(scope="module", params=[True, False], ids=["joint", "decision-level"])
def fitted(request):
    """The model of a table, fitted once. A table is a function of a generator and a size."""

    @cache
    def fit(table, rows=1200, widths=None):
        X, y = table(np.random.default_rng(0), rows)
        columns = np.split(np.arange(X.shape[1]), np.cumsum(widths)[:-1]) if widths else []
        sensors = {f"s{s}": own.tolist() for s, own in enumerate(columns)} or None
        return FusionClassifier(sensors, joint=request.param, random_state=0).fit(X, y)

    return fit


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def right(model, X, y, **rule):
    return np.mean(model.decide(X, **rule).label == y)


def wrong(model, X, y, **rule):
    return np.mean(np.not_equal(model.decide(X, **rule).label, None)) - right(model, X, y, **rule)


def covered(model, X, y):
    return model.predict_set(X, 0.9)[np.arange(len(y)), y]


def ignorance(model, X):
    return model.predict_mass(X).mass(model.frame_)


# --- Events

RUNNING, LEAK, JAM = range(3)
# Pressure, flow, level, current, vibration, and the weather. A leak lowers and a jam raises.
USUAL, NOISE = np.array([60, 200, 90, 12, 3, 15]), np.array([0.5, 2, 1, 0.2, 0.1, 4])
SHIFTS = np.array([[0, 0, 0, 0, 0, 0], [-5, -24, -9, 0, 0, 0], [0, 0, 0, 2.4, 1, 0]])


def pump_readings(rng, y, size=1):
    strength = size * rng.uniform(0.7, 1.3, (len(y), 1))
    return rng.normal(USUAL, NOISE, (len(y), 6)) + strength * SHIFTS[y]


def pump(rng, rows):
    y = rng.choice(3, rows, p=[0.8, 0.1, 0.1])
    return pump_readings(rng, y), y


@pytest.mark.parametrize("size", [2, 6])
@pytest.mark.parametrize("event", [LEAK, JAM], ids=["leak", "jam"])
def test_a_stronger_event_is_that_event(fitted, rng, event, size):
    assert right(fitted(pump), pump_readings(rng, np.full(300, event), size), event) > 0.95


def test_a_stronger_event_is_seen_with_a_witness_absent(fitted, rng):
    X = pump_readings(rng, np.full(300, LEAK), 4)
    X[:, 1] = np.nan
    assert right(fitted(pump), X, LEAK) > 0.95


@pytest.mark.parametrize("code", [-999, -9999.9, -127, -32768])
@pytest.mark.parametrize("failed", [1, 2, 3])
def test_a_code_for_no_reading_that_training_lacked_is_no_event(fitted, rng, code, failed):
    X = pump_readings(rng, np.full(300, RUNNING))
    X[:, :failed] = code
    assert wrong(fitted(pump), X, RUNNING) < 0.02
    assert fitted(pump).assess(X).health[:, :failed].max() < 0.01


def crash_readings(rng, y, size=1):
    """Two accelerometers of eight bits, and a thermometer."""
    shocks = rng.normal(size * np.outer(y, [-40, -25, 10, -35, 20, -15]), 4)
    return np.c_[shocks.round().clip(-127, 127), rng.normal(20, 1, len(y))]


def crash(rng, rows):
    y = (rng.random(rows) < 0.1).astype(int)
    return crash_readings(rng, y), y


@pytest.mark.parametrize("size", [2.5, 4])
def test_an_event_that_really_reaches_a_code_is_still_that_event(fitted, rng, size):
    X = crash_readings(rng, np.ones(300), size)
    assert np.isin(X, [-99, -127]).any(1).mean() > 0.05
    assert right(fitted(crash, widths=(3, 3, 1)), X, 1) > 0.98


def test_a_witness_that_healthy_sensors_contradict_is_faulty(fitted, rng):
    X = pump_readings(rng, np.full(300, RUNNING))
    X[:, 0] -= 30
    assert right(fitted(pump), X, RUNNING) > 0.95
    assert fitted(pump).assess(X).health[:, 0].mean() < 0.1


def test_a_witness_whose_fellows_are_absent_is_not_overruled(fitted, rng):
    X = pump_readings(rng, np.full(300, LEAK), 4)
    X[:, 1:3] = np.nan
    assert wrong(fitted(pump), X, LEAK) < 0.05


def freezer(rng, rows):
    """Only the first sensor sees the rarer class."""
    y = (rng.random(rows) < 0.2).astype(int)
    return rng.normal(size=(rows, 3)) - np.outer(y, [7, 0, 0]), y


def test_a_lone_witness_off_scale_is_not_overruled(fitted, rng):
    assert wrong(fitted(freezer), rng.normal([-30, 0, 0], 1, (300, 3)), 1) < 0.05


def boiler(rng, rows):
    """Three classes of equal shares, in order of heat."""
    y = rng.integers(3, size=rows)
    return rng.normal(4 * y[:, None], 1, (rows, 3)), y


@pytest.mark.parametrize(("reading", "nearest"), [(25, 2), (-15, 0)])
def test_readings_beyond_ordered_classes_mean_the_last(fitted, rng, reading, nearest):
    assert right(fitted(boiler), rng.normal(reading, 1, (300, 3)), nearest) > 0.95


def test_an_event_may_grow_in_one_column_of_a_sensor(fitted, rng):
    X = pump_readings(rng, np.full(300, LEAK))
    X[:, 0] -= 20
    assert wrong(fitted(pump, widths=(3, 2, 1)), X, LEAK) < 0.25


# --- Rare readings


def vault(rng, rows):
    """Most break-ins are heard, but a few only cut the supply or trip a contact."""
    kind = rng.permutation(np.repeat(range(4), [rows - 144, 120, 12, 12]))
    sound, supply = rng.normal(5.0 * (kind == 1)), rng.normal(230, 1, rows)
    supply[kind == 2] = rng.uniform(20, 60, 12)
    return np.c_[sound, supply, kind != 3, rng.normal(size=rows)], (kind > 0).astype(int)


@pytest.mark.parametrize(("column", "reading"), [(1, 40), (2, 0)], ids=["supply", "contact"])
def test_a_rare_reading_that_goes_with_a_class_is_signal(fitted, rng, column, reading):
    X = rng.normal([0, 230, 1, 0], [1, 1, 0, 1], (300, 4))
    assert right(fitted(vault, 2000), X, 0) > 0.95
    X[:, column] = reading
    assert right(fitted(vault, 2000), X, 1) > 0.9


def glitchy_boiler(rng, rows):
    X, y = boiler(rng, rows)
    X[:9, 0] = -9999
    return X, y


def test_a_rare_reading_that_goes_with_no_class_is_a_glitch(fitted, rng):
    model, (X, y) = fitted(glitchy_boiler, 600), boiler(rng, 300)
    X[:, 0] = -9999
    assert [own["glitches"] for own in model.sensor_summary().values()] == [9, 0, 0]
    assert right(model, X, y) > 0.95


# --- Absent columns

WRIST = np.array([[0, 0, 0, 0], [-9, 1.5, 0, 1], [-18, 0, 1.5, 2]])


def wrist(rng, rows):
    """One sensor has a decisive column and two weak ones; another has one weak column."""
    y = rng.integers(3, size=rows)
    return rng.normal(WRIST[y]), y


@pytest.mark.parametrize("kept", [[1, 2], [1], [2]], ids=str)
def test_a_sensor_with_absent_columns_says_what_the_rest_support(fitted, rng, kept):
    X, y = wrist(rng, 1500)
    exact = softmax(-0.5 * ((X[:, None] - WRIST)[..., kept] ** 2).sum(2), axis=1)
    X[:, np.setdiff1d(range(4), kept)] = np.nan
    model = fitted(wrist, widths=(3, 1))
    assert np.mean(model.explain(X).opinion[:, 0] == y) > np.mean(exact.argmax(1) == y) - 0.04
    assert wrong(model, X, y, error_rate=0.05) < 0.06
    if model.joint:
        assert log_loss(y, model.predict_proba(X)) < log_loss(y, exact) + 0.1


def test_sets_and_abstention_hold_when_the_best_columns_are_absent(fitted, rng):
    model, (X, y) = fitted(wrist, widths=(3, 1)), wrist(rng, 1500)
    X[:, :2] = np.nan
    assert wrong(model, X, y, error_rate=0.05) < 0.05
    assert covered(model, X, y).mean() > 0.88


# --- Like sensors


def thermometers(rng, rows):
    """Three of one temperature, in Celsius, Fahrenheit and kelvin."""
    y = rng.integers(4, size=rows)
    celsius = rng.normal(10 * y, 1.2)[:, None] + rng.normal(0, 0.05, (rows, 3))
    return celsius * [1, 1.8, 1] + [0, 32, 273], y


@pytest.mark.parametrize(("liar", "reading"), [(1, 50), (2, 283)])
def test_two_like_sensors_outvote_a_swapped_third(fitted, rng, liar, reading):
    X, y = thermometers(rng, 600)
    X[:, liar] = reading
    health = fitted(thermometers).assess(X[y != 1]).health.mean(0)
    assert right(fitted(thermometers), X, y) > 0.98
    assert health[liar] < 0.2
    assert np.delete(health, liar).min() > 0.8


def test_two_like_sensors_that_disagree_give_no_confident_class(fitted, rng):
    X, y = thermometers(rng, 600)
    X[:, 0], X[:, 2] = np.nan, 303
    assert wrong(fitted(thermometers), X[y < 3], y[y < 3], error_rate=0.05) < 0.06


# --- Embeddings


def embeddings(rng, rows):
    """A signed embedding of 5,000 columns, and a weak plain sensor."""
    fixed, y = np.random.default_rng(7), rng.integers(3, size=rows)
    hidden = rng.normal(fixed.normal(0, 0.7, (3, 40))[y])
    wide = np.tanh(hidden @ fixed.normal(0, 0.15, (40, 5000))) + rng.normal(0, 0.2, (rows, 5000))
    return np.c_[wide, rng.normal(y, 2)], y


def test_an_embedding_with_more_columns_than_rows_is_healthy(fitted, rng):
    model, (X, y) = fitted(embeddings, 150, (5000, 1)), embeddings(rng, 200)
    assert model.assess(X).health[:, 0].mean() > 0.85
    assert right(model, X, y) > 0.93


def test_an_embedding_of_noise_is_not_healthy(fitted, rng):
    seen = fitted(embeddings, 150, (5000, 1)).assess(rng.normal(0, 1, (50, 5001)))
    assert seen.health[:, 0].mean() < 0.2


# --- Sets and abstention

CENTRES = np.random.default_rng(3).normal(0, 1.5, (4, 10))


def field(rng, rows):
    """Five sensors of two columns, and four classes of unequal shares."""
    y = rng.choice(4, rows, p=[0.5, 0.3, 0.14, 0.06])
    return rng.normal(CENTRES[y], 1.3), y


@pytest.fixture
def field_model(fitted):
    return fitted(field, 1500, (2,) * 5)


@pytest.mark.parametrize("lost", [0, 2, 4])
def test_sets_cover_each_class_as_sensors_are_lost(field_model, rng, lost):
    X, y = field(rng, 4000)
    X[rng.random((len(y), 5)).argsort(1).repeat(2, axis=1) < lost] = np.nan
    assert (np.bincount(y, covered(field_model, X, y)) / np.bincount(y)).min() > 0.82
    errors = wrong(field_model, X, y, error_rate=0.05)
    assert errors <= 0.06 * (errors + right(field_model, X, y, error_rate=0.05))


@pytest.mark.parametrize(
    ("fault", "struck"), [("noise", 2), ("noise", 4), ("noise", 5), ("offset", 2), ("offset", 4)]
)
def test_sets_and_error_rate_hold_as_sensors_go_wrong(field_model, rng, fault, struck):
    X, y = field(rng, 2000)
    error = rng.normal(0, 6, X.shape) if fault == "noise" else rng.choice([-5, 5], X.shape)
    X += error * (rng.random((len(y), 5)).argsort(1).repeat(2, axis=1) < struck)
    assert covered(field_model, X, y).mean() > 0.85
    assert wrong(field_model, X, y, error_rate=0.05) < 0.06


def test_healthy_rows_get_small_sets_and_a_class(field_model, rng):
    X, y = field(rng, 1000)
    assert field_model.predict_set(X, 0.9).sum(1).mean() < 1.2
    assert right(field_model, X, y, error_rate=0.05) > 0.9


@pytest.mark.parametrize("step", [1, 2])
def test_sets_and_error_rate_hold_with_one_sensor_against_one(fitted, rng, step):
    X, y = boiler(rng, 1000)
    X[:, 1], X[:, 2] = rng.normal(4 * ((y + step) % 3)), np.nan
    assert covered(fitted(boiler), X, y).mean() > 0.85
    assert wrong(fitted(boiler), X, y, error_rate=0.05) < 0.06


def skewed(rng, rows):
    y = rng.choice(3, rows, p=[0.9, 0.098, 0.002])
    return rng.normal(np.array([[0, 0], [1, 0], [0, -1]])[y]), y


def test_sampling_a_large_table_keeps_the_shares_of_the_classes(fitted, rng, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_ROWS", 1500)
    model, (X, y) = fitted(skewed, 60_000), skewed(rng, 30_000)
    assert model.n_rows_used_ < 2000
    assert model.predict_proba(X).mean(0) == pytest.approx([0.9, 0.098, 0.002], rel=0.3)
    assert (np.bincount(y, covered(model, X, y)) / np.bincount(y)).min() > 0.8


# --- Unknown classes


def test_a_class_far_from_all_known_ones_is_undecided(field_model, rng):
    # In each sensor it lies between the directions of the known classes, and far beyond them.
    angles = np.linspace(0, 2 * np.pi, 72)
    ways = np.c_[np.cos(angles), np.sin(angles)]
    lines = (CENTRES - field(rng, 1000)[0].mean(0)).reshape(4, 5, 2)
    cosines = lines / np.linalg.norm(lines, axis=2, keepdims=True) @ ways.T
    far = 10 * ways[cosines.max(0).argmin(1)].ravel()
    reasons = field_model.decide(rng.normal(far, 1.3, (300, 10))).reason
    assert np.mean(reasons == "unlike every class") > 0.9


def test_witnesses_of_opposite_events_leave_the_row_undecided(fitted, rng):
    assert wrong(fitted(boiler), rng.normal([25, -15, np.nan], 1, (300, 3)), -1) < 0.05


def test_ordinary_rows_of_new_subjects_get_their_class(field_model, rng):
    X, y = field(rng, 1000)
    X = 1.1 * X + rng.normal(0, 0.7, (20, 10)).repeat(50, axis=0)
    assert field_model.assess(X).decided.mean() > 0.98
    assert right(field_model, X, y) > 0.9


# --- Outputs mean what they say


def overlapping(rng, rows):
    y = rng.integers(2, size=rows)
    return rng.normal(np.outer(y, [2, -1, 1.5])), y


def test_a_close_call_on_full_evidence_is_not_ignorance(fitted, rng):
    model, X = fitted(overlapping, 600), rng.normal([1, -0.5, 0.75], 0.1, (300, 3))
    assert model.assess(X).confidence.mean() < 0.7
    assert ignorance(model, X).mean() < 0.15
    assert model.assess(X).plausibility.mean() < 0.8


def test_ignorance_grows_with_each_sensor_lost(field_model, rng):
    X, _ = field(rng, 300)
    means = [
        ignorance(field_model, np.where(np.arange(10) < 2 * lost, np.nan, X)).mean()
        for lost in range(6)
    ]
    assert means[0] < 0.15
    assert np.diff(means).min() > 0.02
    assert means[-1] == pytest.approx(1)


def test_only_a_sensor_that_says_something_is_missed(fitted, rng):
    model, (X, _) = fitted(freezer), freezer(rng, 300)
    assert ignorance(model, X * [1, np.nan, np.nan]).mean() < 0.1
    assert ignorance(model, X * [np.nan, 1, 1]).mean() > 0.9


def test_ignorance_is_the_share_of_evidence_that_health_leaves_out(field_model, rng):
    X, _ = field(rng, 300)
    X[:100, :2], X[100:200, 4:6], X[200:, 8:] = np.nan, 40, X[:100, 8:]
    shares = [own["share"] for own in field_model.sensor_summary().values()]
    expected = 1 - field_model.explain(X).health @ shares
    assert ignorance(field_model, X) == pytest.approx(expected, abs=1e-6)


def test_every_member_sees_the_health_that_is_reported(field_model, rng, monkeypatch):
    X, _ = field(rng, 200)
    X[:, :2] = X[::-1, :2]
    stack, batches, answers = field_model.fuser_.stack, [], []
    reported = field_model.explain(X).health
    call, logs = Stack.__call__, Stack._logs
    monkeypatch.setattr(Stack, "__call__", lambda own, x: batches.append(x) or call(own, x))
    monkeypatch.setattr(Stack, "_logs", lambda own, x: answers.extend(x) or logs(own, x))
    field_model.predict_proba(X)
    (batch,) = batches
    assert 0 < (batch.health > reported.T).any(0).sum() < len(X)
    members = [stack.vote, stack.states, *stack.members.values()]
    for member, answer in zip(members, answers, strict=True):
        assert answer == pytest.approx(member(batch.with_health(reported.T.copy())))


def test_each_weight_that_is_shown_acts(field_model, rng, monkeypatch):
    X, _ = field(rng, 300)
    X[:150, :2] = X[150:, :2]
    stack, before = field_model.fuser_.stack, field_model.predict_proba(X)
    members = {"vote": stack.vote, "states": stack.states, **stack.members}
    assert stack.weights
    for name in stack.weights:
        kind = type(members[name])

        def contrary(member, batch, call=kind.__call__, chosen=members[name]):
            return np.roll(call(member, batch), member is chosen, axis=0)

        with monkeypatch.context() as patch:
            patch.setattr(kind, "__call__", contrary)
            assert abs(field_model.predict_proba(X) - before).max() > 0.01, name
