"""A timeline model at work on recordings: each row's prediction, the segments and the incidents."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from evifuse.io.recordings.clock import Clock
from evifuse.io.recordings.unlabelled import Chunk
from evifuse.models.timeline.columns import RECORDING
from evifuse.models.timeline.history import Incidents, Segments, Table
from evifuse.prediction.predictor import Predictor
from evifuse.prediction.streaming import Predicted, beside
from evifuse.runtime.cluster import Mapper
from evifuse.runtime.threads import ahead

_LISTENERS: dict[str, type[Segments | Incidents]] = {"timeline": Segments, "incidents": Incidents}
_TEXT = ("recording", "label", "sensor", "kind")


@dataclass
class Histories:
    """The tables that are `wanted`, "timeline" or "incidents", as they grow."""

    wanted: list[str]
    parts: list[dict[str, pl.DataFrame]] = field(default_factory=list)

    def table(self, name: str) -> pl.DataFrame:
        """Of all the recordings whose predictions have been taken."""
        return pl.concat([part[name] for part in self.parts], how="vertical_relaxed")


def predict_runs(
    predictor: Predictor, runs: Iterable[Iterable[Chunk]], histories: Histories
) -> Iterator[Predicted]:
    """Feed each run's chunks to a stream of its own."""
    for chunks in runs:
        stream, clock = predictor.model.stream(), Clock(())
        listeners = {name: _LISTENERS[name](stream) for name in histories.wanted}
        for chunk in ahead(iter(chunks)):
            rows = beside(chunk.copied, predictor(chunk.X, stream))
            clock = chunk.clock
            yield Predicted(rows, list(chunk.notes), 0)
        tables = {name: _written(own.table(), clock) for name, own in listeners.items()}
        histories.parts.append(tables)


def predict_shared(
    predictor: Predictor, runs: Iterable[Iterable[Chunk]], histories: Histories, run: Mapper
) -> Iterator[Predicted]:
    """The same, with each recording on one worker, since its rows depend on those before them."""
    recordings = (own for chunks in runs for own in _by_recording(chunks))
    for batches, parts in run(partial(_predict_whole, predictor, histories.wanted), recordings):
        histories.parts += parts
        yield from batches


def _predict_whole(
    predictor: Predictor, wanted: list[str], chunks: list[Chunk]
) -> tuple[list[Predicted], list[dict[str, pl.DataFrame]]]:
    histories = Histories(wanted)
    return list(predict_runs(predictor, [chunks], histories)), histories.parts


def _by_recording(chunks: Iterable[Chunk]) -> list[list[Chunk]]:
    found: dict[str, list[Chunk]] = {}
    for chunk in chunks:
        numbered = chunk.X.select(RECORDING).with_row_index()
        for name, rows in numbered.group_by(RECORDING, maintain_order=True).all().iter_rows():
            own = replace(chunk, X=chunk.X[rows], copied=chunk.copied[rows])
            found.setdefault(name, []).append(own)
    return list(found.values())


def _written(table: Table, clock: Clock) -> pl.DataFrame:
    def column(name: str) -> pl.Series:
        if name in _TEXT:
            return pl.Series([x if x is None else str(x) for x in table[name]], dtype=pl.String)
        if name in ("start", "end"):
            return clock.write(table[name])
        return pl.Series(table[name], nan_to_null=True).round(6)

    return pl.DataFrame({name: column(name) for name in table})
