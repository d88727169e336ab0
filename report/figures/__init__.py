"""Each figure of a report, as a function from results to a Matplotlib `Figure`."""

from jockeyq.report.figures.curves import sweep_curves
from jockeyq.report.figures.diagram import state_diagram
from jockeyq.report.figures.path import sample_path
from jockeyq.report.figures.steady import number_in_bank, queue_lengths
from jockeyq.report.figures.style import canvas, save_figure, series

__all__ = [
    "canvas",
    "number_in_bank",
    "queue_lengths",
    "sample_path",
    "save_figure",
    "series",
    "state_diagram",
    "sweep_curves",
]
