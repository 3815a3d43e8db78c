"""Figures. Each function draws on the matplotlib axes `ax`, or on new ones, and returns them."""

from jxcsf.plots.mpm import decision_regions, forecast_errors, forecasts, kernel_contours
from jxcsf.plots.xcsf import error_estimates, fit_1d, learning_curves

__all__ = [
    "decision_regions",
    "error_estimates",
    "fit_1d",
    "forecast_errors",
    "forecasts",
    "kernel_contours",
    "learning_curves",
]
