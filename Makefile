PYTHON ?= python3
BIN := .venv/bin

# Container images often set it, and each of a test's many processes would then compile clfarm anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench setup lock

demo: setup
	$(BIN)/clfarm run smoke

# A third process fills the time that tests spend waiting for leases and deadlines.
test: setup .venv/googletest.tried
	$(BIN)/pytest --numprocesses=3 --dist=worksteal --quiet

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
	$(BENCH).scale any
	$(BENCH).scale unit
	$(BENCH).efficiency
	$(BENCH).wall_time runtime training
	$(BENCH).like_runs
	$(BENCH).clblast --device cpu

setup: .venv/installed
	$(BIN)/clfarm setup --yes

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "clfarm needs Python 3.11 or later; set PYTHON")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements.lock
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --editable .
	touch $@

# Fetches googletest into .venv, unless the system has it. Without it, the tests that need it are skipped.
.venv/googletest.tried: .venv/installed
	-$(BIN)/python tests/support/googletest.py && touch $@

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate \
		--custom-compile-command 'make lock' --output-file requirements.lock pyproject.toml
