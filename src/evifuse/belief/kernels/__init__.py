"""Compiled loops, and the tiles and vectors that they are written in."""
