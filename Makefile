PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark-tools

demo: .venv/core
	$(BIN)/verifier demo

test: .venv/test
	$(BIN)/pytest -q -n 2

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark-tools: .venv/benchmark

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test .venv/benchmark: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$(@F)]"
	touch $@
