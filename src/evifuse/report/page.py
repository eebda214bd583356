"""Fill a template, with its plots embedded so that the page needs no other file."""

import warnings
from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import style
from matplotlib.figure import Figure

import evifuse

# One size serves a phone's whole width and half of a desktop page.
_WIDTH_INCHES = 4.3
_DPI = 125  # Of the parts that are too detailed to be drawn as shapes.
_STYLE = {
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "svg.fonttype": "none",  # The browser draws the text, in whatever script it is.
    "svg.hashsalt": "evifuse",  # The same results give the same file.
}


def picture(
    plot: Callable[..., None], *arguments: Any, height: float = 3.0, width: float = _WIDTH_INCHES
) -> str:
    """The data URI of an SVG picture, `height` inches tall, of `plot(ax, *arguments)`."""
    svg = BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height), layout="constrained")
        plot(figure.add_subplot(), *arguments)
        figure.savefig(svg, format="svg", dpi=_DPI, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"


def render(template: str, **values: Any) -> str:
    """The page, with every value escaped."""
    environment = Environment(
        loader=PackageLoader("evifuse.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = "{:.1%}".format
    environment.filters["points"] = lambda share: f"{100 * share:+z.1f}".replace(
        "-", "\N{MINUS SIGN}"
    )
    environment.filters["thousands"] = "{:,}".format
    return environment.get_template(template).render(version=evifuse.__version__, **values)
