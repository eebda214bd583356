"""What a user can say about a file, in place of what would be worked out from it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for reading a table. Whatever is None is worked out from the file.

    Attributes
    ----------
    separator : str, optional
        One character. A space stands for any run of spaces and tabs.
    decimal : {".", ","}, optional
    encoding : str, optional
    header : bool, optional
        Whether the first row, after any that are skipped, names the columns.
    skip, footer : int, optional
        The number of lines above and below the table.
    sheet : str, optional
        The name of a workbook's sheet.
    skip_bad_rows : bool, optional
        Whether to skip and count the torn lines of text, which are otherwise an error.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip: int | None = None
    footer: int | None = None
    sheet: str | None = None
    skip_bad_rows: bool | None = None

    def __post_init__(self) -> None:
        mark = self.separator
        if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n'):
            raise ValueError(f"the separator is one character, 'tab' or 'space', not {mark!r}")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark is '.' or ',', not {self.decimal!r}")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"there is no encoding {self.encoding!r}") from None
