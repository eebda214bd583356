PYTHON ?= python3
BIN := .venv/bin

.PHONY: bench demo demo-landsat docs live test lint

demo: .venv/installed
	$(BIN)/evifuse evaluate examples/occupancy.csv --time date --label Occupancy --report report.html

demo-landsat: .venv/installed
	$(BIN)/evifuse evaluate examples/landsat.csv --label label --report report.html

live: .venv/mqtt-installed
	$(BIN)/python examples/live_demo.py

# Hundreds of processes start, so they share bytecode, and their idle threads sleep without spinning.
test: .venv/dev-installed
	PYTHONDONTWRITEBYTECODE= OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 \
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# BENCH picks parts and options, as in `make bench BENCH="--no-avx512 belief"`.
bench: .venv/bench-installed
	$(BIN)/python benchmarks/run.py $(BENCH)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev-installed
	$(BIN)/mkdocs build --strict

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/bench-installed: $(wildcard benchmarks/requirements*.txt) .venv/dev-installed
	$(BIN)/python -m pip install --quiet -r benchmarks/requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps -r benchmarks/requirements-no-deps.txt
	touch $@

.venv/mqtt-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[mqtt]'
	touch $@ .venv/installed

.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed .venv/mqtt-installed
