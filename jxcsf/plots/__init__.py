"""Figures. Each function draws on the matplotlib axes `ax`, or on new ones, and returns them."""

from jxcsf.plots.xcsf import error_estimates, fit_1d, learning_curves

__all__ = ["error_estimates", "fit_1d", "learning_curves"]
