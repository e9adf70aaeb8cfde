PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: quickstart test lint

quickstart: .venv/.installed
	$(BIN)/actionbench run quickstart

test: .venv/.installed-test
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
