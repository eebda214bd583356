"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[Path, Argument(metavar="DATA", help="A table of readings, as delimited text.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file written by fit.")]
Label = Annotated[
    str, Option("--label", metavar="COL", help="The class column: a name, or a position from 1.")
]
Group = Annotated[
    str | None,
    Option(
        "--group",
        metavar="COL",
        help="Rows with the same value here are kept together in validation. "
        "A column named 'group' is the default.",
    ),
]
Sensors = Annotated[
    list[str] | None,
    Option(
        "--sensor",
        metavar="NAME=COLUMNS",
        help="A sensor and its columns, such as radar=range,speed or imu=3-8 or 'gps=gps*'. "
        "Repeat for each sensor; other columns are then left out.",
    ),
]
Ignore = Annotated[
    list[str] | None, Option("--ignore", metavar="COLUMNS", help="Columns to leave out.")
]
Categorical = Annotated[
    list[str] | None,
    Option(
        "--categorical",
        metavar="COLUMNS",
        help="Columns of states or codes, each a sensor. Text with few levels needs no mention.",
    ),
]
Trust = Annotated[
    str,
    Option(
        "--trust",
        metavar="TYPE,TYPE",
        show_default=False,
        help="Types to accept in a model that wraps other estimators. The refusal lists them.",
    ),
]
Seed = Annotated[int, Option("--seed", min=0, max=2**32 - 1, metavar="N", help="The random seed.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
