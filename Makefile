PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS ?= evaluation_speed mapper_speed time_to_match processes scaling large_runs search_profile import_time \
	demo_time writing_outputs cycle_accuracy limits rivals more_hardware line_buffers gaps dataflow_search fixed_point sweeps \
	many_cores silicon default_plan tight_memories hard_cases large_schedule llm llm_references in_memory sparse_cycles \
	control_flow

.PHONY: demo test test-all kernels test-quick test-lowest lint benchmarks

demo: .venv/.installed
	$(BIN)/stream-sim run resnet18 --hardware quad_core --evaluations 3000

test: .venv/.installed-dev
	$(MAKE) --no-print-directory -j 2 lint kernels
	$(BIN)/pytest -n 2 --dist worksteal

# With every case of the tests that `make test` samples.
test-all:
	STREAM_SIM_ALL_CASES=1 $(MAKE) --no-print-directory test

# Compiled once, rather than by each of pytest's workers.
kernels: .venv/.installed
	$(BIN)/python -c 'import stream_sim; stream_sim.explore("resnet18", "quad_core", evaluations=50)'

# A part of the tests of every subpackage, in about two minutes.
test-quick: .venv/.installed-dev
	$(BIN)/pytest -n 2 -m quick

# All the tests with the lowest versions that pyproject.toml allows.
test-lowest: .venv/.installed-dev
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --extra cluster --extra quantize pyproject.toml -o .venv/lowest.txt
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --constraint .venv/lowest.txt --editable '.[dev]'
	.venv/lowest/bin/pytest -n 2

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/.installed-dev
	set -e; for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py; done

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
