"""Bring an old file's JSON and arrays up to the current format, one version at a time.

A step sees only plain data, never a class, so it stays right however the code changes.
"""

from typing import Any

from evifuse.io.model_files.archive import Arrays
from evifuse.io.model_files.migrations import from_1

# Each step, under the version that it reads. Adding one raises the format's version.
STEPS = {1: from_1.migrate}
FORMAT_VERSION = max(STEPS) + 1


def migrate(model: Any, arrays: Arrays, version: int) -> Any:
    """The encoded `model` of this format version, in the current one. It may add to `arrays`."""
    for step in range(version, FORMAT_VERSION):
        model = STEPS[step](model, arrays)
    return model
