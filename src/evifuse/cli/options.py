"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evifuse.cli.option_groups import option_group
from evifuse.io.tables.read_options import ReadOptions as ReadOptions

_TABLE = "Delimited text, Excel, Parquet, JSON lines, ARFF, MATLAB or LIBSVM; - is standard input."
Files = Annotated[
    list[Path],
    Argument(
        metavar="DATA...",
        help=f"{_TABLE} Several files, or a folder, are stacked, or joined with --id.",
    ),
]
Id = Annotated[
    str | None, Option("--id", metavar="COL", help="The column on which to join several files.")
]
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
        metavar="NAME[=COLUMNS]",
        help="A sensor and its columns, such as radar=range,speed or imu=3-8 or 'gps=gps*'. "
        "A name alone takes the columns NAME.* or the column NAME. "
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
Missing = Annotated[
    list[str] | None,
    Option(
        "--missing",
        metavar="[COLUMNS=]VALUES",
        help="Values that mean no reading, in place of the numbers found to; or 'none'.",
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

AUTOMATIC = ReadOptions()
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def _read_options(
    separator: Annotated[
        str | None, Option(metavar="CHAR", help="Between cells: a character, 'tab' or 'space'.")
    ] = None,
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Such as cp1250 or shift-jis.")
    ] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None,
    skip: Annotated[int | None, Option(min=0, metavar="N", help="Lines above the table.")] = None,
    footer: Annotated[int | None, Option(min=0, metavar="N", help="Lines below the table.")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    skip_bad_rows: Annotated[
        bool | None, Option("--skip-bad-rows", help="Skip torn rows, and say how many there were.")
    ] = None,
) -> ReadOptions:
    separator = separator and _SEPARATOR_NAMES.get(separator, separator)
    return ReadOptions(
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        header=header,
        skip=skip,
        footer=footer,
        sheet=sheet,
        skip_bad_rows=skip_bad_rows,
    )


# Turns a command's parameter ``reading: ReadOptions = AUTOMATIC`` into a flag for each field.
reads_tables = option_group("reading", _read_options)
