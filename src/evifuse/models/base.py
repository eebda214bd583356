"""The four stages that every fusion model shares."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from evifuse.belief import Frame, Mass, conflict
from evifuse.evidence.protocol import SensorEvidence
from evifuse.evidence.softmax import most_probable
from evifuse.models import text
from evifuse.models.assessment import Assessment, Reports, SensorReport
from evifuse.models.fingerprint import fingerprint
from evifuse.models.learning import Classifier
from evifuse.models.missing_values import MissingValues, without_sentinels
from evifuse.models.sensors import SensorColumns, column_names, resolve_sensors
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.jit import kernel
from evifuse.runtime.memory import keep_freed_memory
from evifuse.runtime.threads import even_block, run_blocks, single_threaded_blas

Result = TypeVar("Result")
Fusion = Callable[[Floats], tuple[Mass, Floats | None]]


class SensorClassifier(Classifier):
    """readings -> a mass per sensor -> trust -> one fused mass -> a class.

    A subclass learns `evidence_`, which speaks for each sensor, and says how to `_combine` the
    sensors' reports and how to `_decide`. Every prediction method derives from those.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    frame_ : Frame
        The classes, as the frame of every mass that the model gives.
    sensors_ : dict
        The indices of each sensor's columns.
    categories_ : dict
        The levels of each text column, by its index. One that no sensor uses has none.
    missing_values_ : dict
        The values that stand for no reading in each column, by its index, such as ``{0: [-200]}``.
        ``evifuse fit`` sets them from its table, and `fit` leaves none.
    units_ : dict
        The unit in the cells of each column of that table that had one, by its index.
    evidence_ : list
        Each sensor's own part of the model, in the order of `sensors_`.
    fingerprint_ : str
        Six characters that name what gives the sensors' masses their meaning. Fitting sets them,
        and a model file keeps them.
    """

    sensors: SensorColumns | None
    categories_: text.Categories
    missing_values_: MissingValues
    units_: dict[int, str]
    evidence_: Sequence[SensorEvidence]
    _most_block_rows = 25_000

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row."""

        def labels(mass: Mass, health: Floats | None) -> NDArray[Any]:
            return self.classes_.take(most_probable(self._decide(mass, health)))

        return np.concatenate(self._from_fused(X, labels))

    def predict_proba(self, X: Any) -> Floats:
        """The decision stage's probabilities, shape (rows, classes)."""
        return np.concatenate(self._from_fused(X, self._decide))

    def predict_mass(self, X: Any) -> Mass:
        """The fused evidence, shape (rows,)."""
        return Mass.concatenate(self._from_fused(X, lambda mass, health: mass))

    def sensor_masses(self, X: Any) -> dict[str, Mass]:
        """What each sensor says alone, shape (rows,) each. An absent sensor's mass is vacuous."""
        masses = Mass.concatenate(self._by_block(X, lambda rows: self._report(rows).masses))
        return {name: masses[:, index] for index, name in enumerate(self.sensors_)}

    def assess(self, X: Any) -> Assessment:
        """Class, confidence, belief, plausibility and conflict of each row, in one pass."""
        return Assessment.concatenate(self._by_block(X, lambda rows: self.fuse(self._report(rows))))

    def fuse(self, reports: Reports) -> Assessment:
        """Run the stages after the first, as a fusion centre does on what its nodes report."""
        mass = self._combine(reports)
        clash, proba = conflict(reports.masses, axis=1), self._decide(mass, reports.health)
        # Evidence too faint for single precision, as in exported C, is no ground for a class.
        vacuous = reports.masses.mass(self.frame_).astype(np.float32) == 1
        unlike = reports.health.any(1) & vacuous.all(1)
        return Assessment(self.classes_, proba, mass, clash, reports.health, unlike)

    @property
    def needs_readings(self) -> bool:
        """Whether `fuse` needs more of a sensor than the mass and health that a node reports."""
        return False

    def observe(self, sensor: int, readings: Floats) -> SensorReport:
        """Run the first stage for the sensor at this position, on its own columns."""
        return SensorReport(*self.evidence_[sensor].report(readings, self.frame_))

    def is_categorical(self, sensor: int) -> bool:
        """Whether the readings of the sensor at this position are states or reported classes."""
        return False

    def readings_warning(self, sensor: int, readings: Floats) -> str | None:
        """What to tell the user if some readings are not of the kind the sensor was fitted on."""
        return None

    def sensor_summary(self) -> dict[str, dict[str, float]]:
        """What the model learned of each sensor."""
        return {sensor: {} for sensor in self.sensors_}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "evidence_")

    def _begin(self, X: Any, y: Any, classes: Any = None) -> tuple[Floats, Ints]:
        X, y = super()._begin(X, y, classes)
        self.frame_ = Frame(self.classes_.tolist())
        names = getattr(self, "feature_names_in_", None)
        self.sensors_ = resolve_sensors(self.sensors, X.shape[1], names)
        return X, y

    def _after_fit(self) -> None:
        self.fingerprint_ = fingerprint([self.frame_.labels, list(self.sensors_), self.evidence_])

    @abstractmethod
    def _combine(self, reports: Reports) -> Mass: ...

    def _decide(self, mass: Mass, health: Floats | None) -> Floats:
        return mass.pignistic()

    def _fusion(self) -> Fusion:
        """From readings to the fused mass, and the sensors' health if `_decide` needs it.

        A subclass may fuse all sensors in one pass, without building each one's mass. That makes
        RDSRC and DSET-E about three times as fast, and it must give what the stages give.
        """

        def staged(X: Floats) -> tuple[Mass, Floats]:
            reports = self._report(X)
            return self._combine(reports), reports.health

        return staged

    def _from_fused(self, X: Any, finish: Callable[[Mass, Floats | None], Result]) -> list[Result]:
        self._check_fitted()
        fusion = self._fusion()
        return self._over_rows(self._readings(X), lambda rows: finish(*fusion(rows)))

    def _report(self, X: Floats, evidence: Sequence[SensorEvidence] | None = None) -> Reports:
        parts = zip(evidence or self.evidence_, self._by_sensor(X), strict=True)
        reports = [part.report(readings, self.frame_) for part, readings in parts]
        masses, health = zip(*reports, strict=True)
        return Reports(Mass.stack(masses, axis=1), np.array(health).T)

    def _by_sensor(self, X: Floats) -> Iterator[Floats]:
        """Each sensor's readings, with the rows innermost. Taken in turn, they stay in cache."""
        every = np.arange(X.shape[1])  # Indexing it checks the bounds, which the kernel does not.
        return (_gather(X, every[columns]).T for columns in self.sensors_.values())

    def _readings(self, X: Any, *, reset: bool = False) -> Floats:
        if reset:
            self.categories_ = self._learn_categories(X)
            self.missing_values_, self.units_ = {}, {}
        coded = text.with_codes(X, self.categories_) if self.categories_ else X
        readings = super()._readings(coded, reset=reset)
        return without_sentinels(readings, self.missing_values_)

    def _declared_categorical(self) -> list[str] | None:
        """The sensors declared categorical, or None if this model takes only numbers."""
        return None

    def _learn_categories(self, X: Any) -> text.Categories:
        if not (texts := text.text_columns(X)):
            return {}
        given = list(getattr(X, "columns", [None]))
        named = all(isinstance(name, str) for name in given)
        width = len(X[0]) if isinstance(X, list | tuple) else X.shape[1]
        names = column_names(width, given if named else None)
        sensors = resolve_sensors(self.sensors, width, names if named else None)
        used = {j: texts[j] for columns in sensors.values() for j in columns if j in texts}
        declared = self._declared_categorical()
        columns = [j for sensor in declared or () for j in sensors.get(sensor, ())]
        if declared is not None:
            columns += [j for j in text.typed_categorical(X) if [j] in sensors.values()]
        categories = text.learn_categories(used, names, columns)
        if categories and declared is None:
            raise ValueError(
                f"column {names[min(categories)]!r} holds text, and {type(self).__name__} needs "
                "numbers; leave it out of `sensors`, or use FusionClassifier"
            )
        return categories | {j: [] for j in texts.keys() - used.keys()}

    def _by_block(self, X: Any, work: Callable[[Floats], Result]) -> list[Result]:
        self._check_fitted()
        return self._over_rows(self._readings(X), work)

    def _over_rows(self, X: Floats, work: Callable[[Floats], Result]) -> list[Result]:
        """Run `work` on blocks of rows, which bounds memory and uses every core."""
        if len(X) <= 16:  # Too few for BLAS to start threads, and limiting it has a cost.
            return [work(X)]
        keep_freed_memory()
        # Lines a power of two apart would share the cache's sets, so a block is an odd 16 rows.
        block = (-(-even_block(len(X), self._block_rows) // 16) | 1) * 16
        with single_threaded_blas():
            return run_blocks(lambda rows: work(X[rows]), len(X), block)

    @property
    def _block_rows(self) -> int:
        numbers_per_row = self.n_features_in_ + len(self.sensors_) * (len(self.classes_) + 1)
        return int(min(max(2_000_000 // numbers_per_row, 256), self._most_block_rows))


@kernel
def _gather(X: Floats, columns: Ints) -> Floats:
    """These columns of `X`, as rows. A few rows at a time stay in the cache, unlike NumPy's way."""
    out = np.empty((len(columns), len(X)))
    for start in range(0, len(X), 32):
        for j in range(len(columns)):
            for r in range(np.uint64(start), np.uint64(min(start + 32, len(X)))):
                out[j, r] = X[r, np.uint64(columns[j])]
    return out
