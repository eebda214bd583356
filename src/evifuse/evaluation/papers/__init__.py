"""Recompute the tables and figures of the two papers that evifuse implements."""

from evifuse.evaluation.papers.reproduction import Cell, Figure, Paper, Reproduction, ResultTable
from evifuse.evaluation.papers.study import reproduce

__all__ = ["Cell", "Figure", "Paper", "Reproduction", "ResultTable", "reproduce"]
