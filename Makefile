PYTHON ?= python3
BIN := .venv/bin
RELEASED ?= ../autotune-0.1.0

.PHONY: demo test lint calibrate bench

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e ".[dev]"
	touch $@

demo: .venv/installed
	$(BIN)/autotune search --shape 4096 1024 32768

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest -q -n 2

calibrate: .venv/installed
	$(BIN)/python -m tools.calibrate_shipped
	$(BIN)/python -m tools.doc_samples

$(RELEASED):
	git clone --quiet --no-checkout . $@
	git -C $@ checkout --quiet 680969e

bench: .venv/installed $(RELEASED)
	$(BIN)/pip install --quiet -e ".[bench]"
	RELEASED=$(RELEASED) OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks $(PARTS)
