"""A model's report: one offline page, and each of its plots as a Matplotlib figure."""

from symfactor.report.page import render_report
from symfactor.report.plots import (
    plot_cayley_graph,
    plot_contradictions,
    plot_distances,
    plot_flows,
    plot_horizon,
    plot_ignored,
    plot_map,
    plot_matrices,
    plot_moves,
    plot_orbits,
    plot_pieces,
    plot_predictions,
)

__all__ = [
    "plot_cayley_graph",
    "plot_contradictions",
    "plot_distances",
    "plot_flows",
    "plot_horizon",
    "plot_ignored",
    "plot_map",
    "plot_matrices",
    "plot_moves",
    "plot_orbits",
    "plot_pieces",
    "plot_predictions",
    "render_report",
]
