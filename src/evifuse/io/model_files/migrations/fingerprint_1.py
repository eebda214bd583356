"""The fingerprint of a format 1 model, which nodes and journals know but its file does not hold."""

from collections.abc import Iterator
from datetime import datetime
from hashlib import blake2b
from typing import Any

from evifuse.io.model_files.archive import Arrays
from evifuse.io.model_files.migrations.nodes import Fields, Node, Rule, estimator, rewrite

_FUSION_MODELS = "DSETClassifier", "EvidentialKNNClassifier", "FusionClassifier", "RDSRCClassifier"


def with_fingerprints(model: Any, arrays: Arrays) -> Any:
    """Format 1 data, with a `fingerprint_` in every fitted fusion model."""
    return rewrite(model, arrays, {tag: _adding_fingerprint(tag) for tag in _FUSION_MODELS})


def _adding_fingerprint(tag: str) -> Rule:
    def rule(fields: Fields, arrays: Arrays) -> Node:
        if "evidence_" not in fields:  # An unfitted estimator among another's settings.
            return estimator(tag, **fields)
        sensors = [name for name, _ in fields["sensors_"]["dict"]]
        digest = blake2b(digest_size=3)
        for piece in _pieces([fields["frame_"]["frame"], sensors, fields["evidence_"]], arrays):
            digest.update(piece)
        return estimator(tag, **fields, fingerprint_=digest.hexdigest())

    return rule


def _pieces(data: Any, arrays: Arrays) -> Iterator[bytes]:
    """Each array's bytes and each other value's text, in the order of the file."""
    match data:
        case list(items) | {"tuple": items}:
            for item in items:
                yield from _pieces(item, arrays)
        case {"part": _, "fields": fields}:
            yield from _pieces(list(fields.values()), arrays)
        case {"array": name}:
            yield arrays[name].tobytes()
        case {"estimator": _} | {"skops": _}:
            pass  # A wrapped estimator counted only through its calibration.
        case {"datetime": text}:
            yield f"{datetime.fromisoformat(text)},".encode()
        case {"float": value} | {"date": value} | value:
            yield f"{value},".encode()
