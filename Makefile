PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo live test lint

demo: .venv/installed
	$(BIN)/evifuse evaluate examples/landsat.csv --label label --report report.html

live: .venv/mqtt-installed
	$(BIN)/python examples/live_demo.py

test: .venv/dev-installed
	$(BIN)/pytest

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/mqtt-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[mqtt]'
	touch $@ .venv/installed

.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed .venv/mqtt-installed
