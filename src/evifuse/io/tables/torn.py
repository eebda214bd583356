"""Rows that a power cut tore. The next line may run on from the tear and make up the cell count."""

import polars as pl

from evifuse.io.tables.cells import as_floats

SKIP_HINT = "give --skip-bad-rows to skip such rows and count them"
RUN_ON_HINT = f"the row looks torn, so {SKIP_HINT}"
_PIECES_OF_NUMBERS = r"^[+-]?[.,]?\d[\d.,eE+-]*$"
_SHORTEST_STAMP = len("00:00:00")


def torn_cells(cells: pl.Series) -> pl.Series:
    """Where a column of text has a cut-off number or time, followed by another or by the header."""
    filled = cells.filter(cells.fill_null("") != "")
    suspects = _torn_numbers(filled) or _torn_stamps(filled)
    return cells.is_in(suspects).fill_null(False)


def torn_note(source: str, rows: list[int]) -> tuple[str, ...]:
    """The notice of the rows that ``--skip-bad-rows`` left out, if there are any."""
    shown = ", ".join(map(str, sorted(rows)[:5])) + (" and more" if rows[5:] else "")
    return (f"{source}: skipped torn rows, {len(rows):,} (row {shown}).",) if rows else ()


def _torn_numbers(cells: pl.Series) -> list[str]:
    """Such as ``20.521.3``, ``4-12`` and ``1.2e``, in a column that is mostly numbers."""
    odd = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
    for decimal in ".,":
        odd = odd.filter(as_floats(odd, decimal).is_null())
    if 2 * len(odd) >= len(cells):
        return []
    before_header = odd.str.strip_suffix(cells.name)
    header = (before_header != odd) & before_header.str.contains(r"^[\d.,+-]*$")
    pieces = odd.filter(odd.str.contains(_PIECES_OF_NUMBERS))
    # Tears seldom repeat, as a class such as 3-5 or a version such as 2.1.1 does.
    return odd.filter(header).to_list() + ([] if pieces.is_duplicated().any() else pieces.to_list())


def _torn_stamps(cells: pl.Series) -> list[str]:
    """Such as ``09:309:45:00``, in a column of times that mostly have one form."""
    if not cells.head(20).str.contains(r"\d:\d\d").any():
        return []
    forms = cells.str.replace_all(r"\d", "0")
    usual = forms.mode().sort()[0]
    if len(usual) < _SHORTEST_STAMP or 2 * (forms == usual).sum() <= len(cells):
        return []
    # One more digit in front is only a later day or hour.
    torn = [usual[:cut] + usual for cut in range(2, len(usual) + 1)]
    torn += [usual[:cut] + cells.name for cut in range(1, len(usual) + 1)]
    return cells.filter(forms.is_in(torn)).to_list()
