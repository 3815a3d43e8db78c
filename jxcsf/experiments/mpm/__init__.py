"""The traffic experiment of Mu and Zhang, "A Novel Minimax Probability Machine"."""

from jxcsf.experiments.mpm.protocol import PUBLISHED, Reproduction, load_traffic, reproduce
from jxcsf.experiments.mpm.report import figure_1, report, write
from jxcsf.experiments.mpm.series import mackey_glass, self_similar_traffic

__all__ = [
    "PUBLISHED",
    "Reproduction",
    "figure_1",
    "load_traffic",
    "mackey_glass",
    "report",
    "reproduce",
    "self_similar_traffic",
    "write",
]
