"""Self-contained HTML reports, and their plots. Each plot draws on the Matplotlib axis given."""

from evifuse.report.comparison_page import comparison_html
from evifuse.report.comparison_plots import (
    plot_abstention,
    plot_calibration,
    plot_confusion,
    plot_methods,
    plot_redundancy,
    plot_sensors,
)
from evifuse.report.paper_plots import (
    plot_alpha_sweep,
    plot_curves,
    plot_gamma_sweep,
    plot_masses,
    plot_memberships,
)
from evifuse.report.reproduction_page import reproduction_html
from evifuse.report.timeline_page import TimelinePage, example_trace, timeline_comparison_html
from evifuse.report.timeline_plots import plot_faults, plot_timeline

__all__ = [
    "TimelinePage",
    "comparison_html",
    "example_trace",
    "plot_abstention",
    "plot_alpha_sweep",
    "plot_calibration",
    "plot_confusion",
    "plot_curves",
    "plot_faults",
    "plot_gamma_sweep",
    "plot_masses",
    "plot_memberships",
    "plot_methods",
    "plot_redundancy",
    "plot_sensors",
    "plot_timeline",
    "reproduction_html",
    "timeline_comparison_html",
]
