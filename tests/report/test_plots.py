import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_iris

from evifuse import DSETClassifier, Frame, Mass, RDSRCClassifier, report

X, y = load_iris(return_X_y=True)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_masses_stack_every_focal_set_under_its_own_name(ax):
    frame = Frame(["_a", r"$\nope{$", "c"])
    masses = {"_a": [0.5, 0.1], r"$\nope{$": [0.1, 0.1], ("_a", "c"): [0.1, 0.8], frame: [0.3, 0]}
    report.plot_masses(ax, Mass.from_dict(frame, masses))
    ax.figure.draw_without_rendering()
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    heights = dict(zip(names, (bars.datavalues.tolist() for bars in ax.containers), strict=True))
    assert heights["_a"] == pytest.approx([0.5, 0.1])
    assert heights["_a or c"] == pytest.approx([0.1, 0.8])
    assert [bar.get_y() for bar in ax.containers[-1]] == pytest.approx([0.7, 1])


def test_memberships_are_triangles_inside_their_band(ax):
    model = RDSRCClassifier(spread=2.0).fit(X, y)
    report.plot_memberships(ax, model, 2, band=(1.5, 2.5))
    own, (x, degrees) = X[y == 1, 2], ax.lines[1].get_data()
    z = abs(x - own.mean()) / own.std(ddof=1)
    assert degrees == pytest.approx(np.maximum(1 - z / 2, 0))
    edge = ax.collections[1].get_paths()[0].vertices
    assert edge[edge[:, 1] > 0, 0].max() == x[z < 2.5].max()
    with pytest.raises(ValueError, match="no column 'petal'"):
        report.plot_memberships(ax, model, "petal")


@pytest.mark.parametrize(
    ("plot", "model", "setting"),
    [
        (report.plot_alpha_sweep, DSETClassifier(random_state=0), "alpha"),
        (report.plot_gamma_sweep, RDSRCClassifier(), "spread"),
    ],
)
def test_a_sweep_plots_the_accuracy_of_each_refit(ax, plot, model, setting):
    train, test = (X[::2], y[::2]), (X[1::2], y[1::2])
    plot(ax, model, train, test, [0.3, 1.0])
    expected = [model.set_params(**{setting: v}).fit(*train).score(*test) for v in (0.3, 1.0)]
    assert ax.lines[1].get_ydata() == pytest.approx(100 * np.array(expected))
