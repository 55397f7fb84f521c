PYTHON ?= python3
BIN := .venv/bin
# Catalogs whose text the speed benchmark recombines. The default is the training corpus.
SOURCES ?=
# Such as --quick, which takes a few minutes.
BENCH_FLAGS ?=

.PHONY: demo test lint bench

demo: .venv/core
	$(BIN)/toolsift select catalog/workplace.jsonl "what's our PTO policy"

test: .venv/dev
	$(BIN)/pytest

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev
	$(BIN)/pip install -q -e ".[bench]"
	$(BIN)/python -m eval.speed $(SOURCES) $(BENCH_FLAGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	@touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q torch==2.13.0
	$(BIN)/pip install -q -e ".[dev]"
	@touch $@
