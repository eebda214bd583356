"""Numbers and users' names, written as C."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np


def single(value: float) -> str:
    """The shortest literal that gives this number in single precision."""
    if not abs(value) <= float(np.finfo(np.float32).max):
        raise ValueError(
            f"the model holds the number {value:g}, which single precision cannot; "
            "fit on readings in a larger or smaller unit"
        )
    return f"{np.float32(value)!s}f"


def double(value: float) -> str:
    return "NAN" if np.isnan(value) else repr(float(value))


def string(text: Any) -> str:
    """A literal in plain ASCII. Octal escapes have a fixed length, and `?` could be a trigraph."""
    escapes = {ord('"'): r"\"", ord("\\"): r"\\", ord("?"): r"\?"}
    spelled = (
        escapes.get(byte) or (chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}")
        for byte in str(text).encode()
    )
    return f'"{"".join(spelled)}"'


def word(name: Any) -> str:
    """The letters and digits of a name, in lower case, to follow a prefix."""
    plain = unicodedata.normalize("NFKD", str(name)).encode("ascii", "ignore").decode()
    return "_".join(re.findall("[a-z0-9]+", plain.lower()[:40])) or "unnamed"


def identifier(name: Any) -> str:
    """A `word` that can start an identifier."""
    return word(name) if word(name)[0].isalpha() else f"model_{word(name)}"


def default_prefix(stem: str, sensor: str | None) -> str:
    """From a model's file name and a sensor. A checksum stands for what `word` would lose."""
    model = identifier(stem[:19])
    if sensor is None:
        return model
    own = word(sensor)
    return f"{model}_{own}" + (own != sensor) * f"_{zlib.crc32(sensor.encode()) % 2**16:04x}"


def constants(names: Iterable[Any]) -> list[str]:
    """A distinct `word` in capitals for each name.

    Names that share a word all get their positions, lest the class -1 pass for the class 1.
    """
    words = [word(name).upper() for name in names]
    taken = Counter(words)
    for position in [at for at, own in enumerate(words) if taken[own] > 1]:
        while words[position] in taken:
            words[position] += f"_{position}"
        taken[words[position]] = 1
    return words
