"""A fitted model at work on tables: its decisions, and a description of it."""
