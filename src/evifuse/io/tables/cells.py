"""How people write a number, or the lack of one, in a cell."""

import polars as pl

_NO_VALUE = ("", "?", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "+nan", "null", "\\n", "missing")
_NO_DEVICE = ("unavailable", "unknown", "undefined", "no data", "nodata")
_SPREADSHEET_ERRORS = (
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"),
    *("#error!", "#n/a n/a", "#nv", "#wert!", "#zahl!", "#bezug!", "#valeur!", "#¡valor!"),
    *(f"err:{code}" for code in range(501, 541)),  # LibreOffice's.
)
_MICROSOFT_C = tuple(
    word.ljust(width, "0") for word in ("1.#inf", "1.#ind", "1.#qnan") for width in (0, 8)
)
_INFINITIES = tuple(
    sign + word
    for sign in ("", "+", "-")
    for word in ("inf", "infinity", "∞", "nan(ind)", "ovf", *_MICROSOFT_C)
)
_DASHES = (*("-" * count for count in range(1, 9)), "\N{EN DASH}", "\N{EM DASH}")
MISSING_STATES = (*_NO_VALUE, *_NO_DEVICE, *_SPREADSHEET_ERRORS)
# Among numbers these mean no reading too, but each may be a sensor's state.
MISSING_MARKS = (*MISSING_STATES, *_INFINITIES, *_DASHES, "none", "nil", "offline", ".")

_WITH_UNIT = (
    r"^(?<number>[+\-\u2212]?[.,]?\d(?:[\d.,'\u2019\s]*\d)?(?:[eE][+-]?\d+)?)\s*"
    r"(?<unit>[\p{L}\p{Sc}%‰°℃℉] ?[\p{L}\p{No}%°/·^23()⁻]{0,11})$"
)
_SPACED = r"^[+-]?[1-9]\d{0,2}(['\u2019\s]\d{3})+([.,]\d*)?$"


def split_units(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The cells without the unit that follows a number, and each one's unit or null."""
    parts = cells.str.extract_groups(_WITH_UNIT).struct
    plain = cells.cast(pl.Float64, strict=False).is_not_null()  # The e of 1e3 is no unit.
    units = parts["unit"].set(plain, None)
    return cells.zip_with(units.is_null(), parts["number"]), units


def either_way(cells: pl.Series, mark: str) -> pl.Series:
    """Where `mark` could part either the thousands or the decimals, as in 1,234."""
    return cells.str.contains(rf"^[+\-\u2212]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$").fill_null(False)


def shows_thousands(cells: pl.Series, mark: str) -> bool:
    """Whether whole numbers run on into ones with `mark`, as in 870, 944, 998 and 1.147."""
    if not (hundreds := cells.filter(cells.str.contains(r"^[+-]?[1-9]\d\d$"))).len():
        return False
    marked = cells.filter(cells.str.contains(mark, literal=True))
    return hundreds.n_unique() >= 3 and len(marked) > 0 and either_way(marked, mark).all()


def shows_decimal(cells: pl.Series, mark: str) -> bool:
    """Whether some cell is a number only if `mark` is the decimal mark."""
    other = "," if mark == "." else "."
    number = rf"^[+\-\u2212]?(\d*|\d{{1,3}}([{other}'\u2019\s]\d{{3}})+)[{mark}]\d+([eE][+-]?\d+)?$"
    millions = rf"^[+\-\u2212]?\d{{1,3}}([{other}]\d{{3}}){{2,}}$"
    return bool((cells.str.contains(f"{number}|{millions}") & ~either_way(cells, mark)).any())


def as_floats(cells: pl.Series, decimal: str) -> pl.Series:
    """Numbers with this decimal mark and any marks between thousands; null for other text."""
    other = "," if decimal == "." else "."
    cells = cells.str.replace("\N{MINUS SIGN}", "-", literal=True)
    grouped = rf"{_SPACED}|^[+-]?[1-9]\d{{0,2}}([{other}]\d{{3}})+([{decimal}]\d*)?$"
    if (marked := cells.str.contains(grouped).fill_null(False)).any():
        # Beside a space, a point or a comma can only be the decimal mark.
        spaced = cells.str.contains(_SPACED).fill_null(False)
        bare = cells.zip_with(~marked | spaced, cells.str.replace_all(other, "", literal=True))
        cells = bare.zip_with(~spaced, bare.str.replace_all(r"['\u2019\s]", ""))
    if decimal == ",":
        cells = cells.str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)
