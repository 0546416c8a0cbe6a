PYTHON ?= python3
BIN := .venv/bin

# Container images often set it, and each of a test's many processes would then compile clfarm anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test coverage lint bench setup test-tools pytorch oclgrind lock

demo: setup
	$(BIN)/clfarm run smoke

RUNNER := $(BIN)/python
# A third process fills the time that tests spend waiting for leases and deadlines.
test: test-tools
	$(RUNNER) -m pytest --numprocesses=3 --dist=worksteal --quiet $(TESTS)

# The tests, and then a table of the files with lines that no test ran.
coverage: .venv/installed
	rm -rf .coverage && mkdir .coverage
	$(MAKE) --no-print-directory test RUNNER='$(BIN)/coverage run'
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# For a machine that does nothing else. docs/measurements.md says what each measures.
BENCH := $(BIN)/python -m tests.benchmarks
CLFARM_CORPUS ?= ../shared/corpus
BATCHES := $(wildcard $(CLFARM_CORPUS)/benchdnn/current/*/test_*_smoke)
bench: setup
	$(BENCH).orchestration
	$(BENCH).real_work $(or $(BATCHES),primitives) training operations
	$(BENCH).throughput default,1 $(or $(BATCHES),primitives) --device cpu
	$(BENCH).sweeps -- $(or $(BATCHES),primitives)
	$(BENCH).scale any
	$(BENCH).scale unit
	$(BENCH).efficiency
	$(BENCH).wall_time runtime training
	$(BENCH).like_runs
	$(BENCH).like_sweeps
	$(BENCH).gate
	$(BENCH).dashboard
	$(BENCH).clblast --device cpu

setup: .venv/installed
	$(BIN)/clfarm setup --yes

test-tools: setup .venv/googletest.tried

# Python compiles the modules that it imports, which takes less time than for pip to compile them all.
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --no-compile
.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "clfarm needs Python 3.11 or later; set PYTHON")'
	$(PYTHON) -m venv .venv
	$(INSTALL) --no-deps --requirement requirements.lock
	$(INSTALL) --no-deps --editable .
	touch $@

# Fetches googletest into .venv, unless the system has it. Without it, the tests that need it are skipped.
.venv/googletest.tried: .venv/installed
	-$(BIN)/python tests/support/googletest.py && touch $@

# The comparisons with PyTorch are skipped where it cannot be imported, so this fails if it cannot.
# Its CPU build is enough. pip takes that where it can find one, and else a CUDA build of several GB.
pytorch: .venv/installed
	$(INSTALL) --constraint requirements.lock torch==2.13.0
	$(BIN)/python -c 'import torch'

# It plays small devices in the tests, which are skipped without it. This needs root and apt.
oclgrind:
	-command -v oclgrind || (apt-get update --quiet && apt-get install --quiet --yes --no-install-recommends oclgrind)

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate \
		--custom-compile-command 'make lock' --output-file requirements.lock pyproject.toml
