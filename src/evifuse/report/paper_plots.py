"""The kinds of plot in the DSET-E and RDSRC papers, for any data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from sklearn.base import clone

from evifuse.belief import Mass
from evifuse.models.dset.dset_classifier import DSETClassifier
from evifuse.models.rdsrc.rdsrc_classifier import SPREADS, RDSRCClassifier
from evifuse.report.style import PALE, colours, legend, tidy
from evifuse.runtime.arrays import Floats

Rows = tuple[Any, Any]  # Readings and their labels.
ALPHAS = (0.01, *(tenths / 10 for tenths in range(1, 11)))


def plot_masses(ax: Axes, mass: Mass) -> None:
    """A stacked bar for each row of `mass`, of shape (rows,), with ignorance on top in grey."""
    if len(mass.shape) != 1:
        raise ValueError(f"plot_masses takes a batch of shape (rows,), not {mass.shape}")
    sets = mass.as_dict()
    ignorance = sets.pop(tuple(mass.frame), np.zeros(len(mass)))
    rows, base, bars = np.arange(1, len(mass) + 1), np.zeros(len(mass)), []
    for heights, colour in zip(
        [*sets.values(), ignorance], [*colours(len(sets)), PALE], strict=True
    ):
        bars.append(ax.bar(rows, heights, 0.85, bottom=base, color=colour)[0])
        base = base + heights
    ax.set(xlim=(0.4, len(mass) + 0.6), ylim=(0, 1))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    tidy(ax, "row", "mass")
    legend(ax, bars, [*(" or ".join(map(str, own)) or "conflict" for own in sets), "any class"])


def plot_curves(
    ax: Axes, x: ArrayLike, curves: Mapping[Any, ArrayLike], x_label: str, y_label: str
) -> None:
    """Named curves over one `x`, in the style of the other plots."""
    lines = [
        ax.plot(x, values, color=colour)[0]
        for values, colour in zip(curves.values(), colours(len(curves)), strict=True)
    ]
    tidy(ax, x_label, y_label)
    legend(ax, lines, curves)


def plot_memberships(
    ax: Axes, model: RDSRCClassifier, column: str | int, band: tuple[float, float] | None = None
) -> None:
    """Each class's membership function for one column of a fitted model.

    Parameters
    ----------
    column : str or int
        A name, or an index from 0.
    band : pair of float, optional
        Shade between the functions at these two spreads.
    """
    names = list(getattr(model, "feature_names_in_", []))
    index = names.index(column) if column in names else column
    if isinstance(index, str) or not 0 <= index < model.n_features_in_:
        raise ValueError(f"the model has no column {column!r}")
    fitted = model.memberships_.select([index])
    sd = fitted.widths / model.spread_
    reach = 1.2 * max([model.spread_, *(band or ())]) * sd
    x = np.linspace(np.nanmin(fitted.centres - reach), np.nanmax(fitted.centres + reach), 400)
    x = np.union1d(x, fitted.centres[np.isfinite(fitted.centres)])  # So that peaks stay sharp.

    def degrees(k: int, spread: float) -> Floats:
        # With no other class to share with, the mass on a class is its membership.
        own = replace(
            fitted, centres=fitted.centres[[k]], widths=spread * sd[[k]], weights=np.ones(1)
        )
        return own.average(x[:, None])[0][:, 0]

    curves = {name: degrees(k, model.spread_) for k, name in enumerate(model.classes_)}
    plot_curves(ax, x, curves, names[index] if names else f"column {index}", "membership")
    for k, colour in enumerate(colours(len(curves)) if band else []):
        low, high = (degrees(k, spread) for spread in band or ())
        ax.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)


def plot_alpha_sweep(
    ax: Axes, model: DSETClassifier, train: Rows, test: Rows, alphas: Sequence[float] = ALPHAS
) -> None:
    """Refit copies of `model` at each alpha, and plot their accuracy on both pairs `(X, y)`."""
    plot_curves(ax, alphas, _sweep(model, "alpha", alphas, train, test), "alpha", "accuracy (%)")


def plot_gamma_sweep(
    ax: Axes, model: RDSRCClassifier, train: Rows, test: Rows, gammas: Sequence[float] = SPREADS
) -> None:
    """Refit copies of `model` at each spread, and plot their accuracy on both pairs `(X, y)`."""
    plot_curves(ax, gammas, _sweep(model, "spread", gammas, train, test), "gamma", "accuracy (%)")


def _sweep(
    model: Any, setting: str, values: Sequence[float], train: Rows, test: Rows
) -> dict[str, Floats]:
    fitted = (clone(model).set_params(**{setting: value}).fit(*train) for value in values)
    scores = 100 * np.array([(each.score(*train), each.score(*test)) for each in fitted])
    return {"training": scores[:, 0], "test": scores[:, 1]}
