"""Recompute the tables and figures of the two papers that evifuse implements."""

from evifuse.evaluation.papers.results import Cell, Figure, Paper, Reproduction, Table
from evifuse.evaluation.papers.study import reproduce

__all__ = ["Cell", "Figure", "Paper", "Reproduction", "Table", "reproduce"]
