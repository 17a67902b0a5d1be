PYTHON ?= python3
BIN := .venv/bin
DATA ?= ../shared/data

.PHONY: demo test test-vllm test-install learn lint lock

demo: .venv/installed
	@$(BIN)/dubjudge demo

# Without a browser the other tests still run, and the review page's fail and say why.
test: .venv/installed-dev
	-scripts/ensure_chromium.sh $(BIN)/python
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# The first run builds vLLM for the CPU, outside the checkout. Needs python3.11 and micromamba.
test-vllm:
	venv=$$(scripts/build_vllm_for_tests.sh) && \
		DUBJUDGE_TEST_VLLM=1 OMP_NUM_THREADS=1 PYTHONPATH="$(CURDIR)" \
		"$$venv/bin/python" -m pytest tests/vllm

# Installs the last commit from a wheel and from git, outside the checkout, and uses each.
test-install:
	PYTHON="$(PYTHON)" scripts/check_install.sh

# Trains a small omni judge and checks that it learnt. See docs/research/training-check.md.
learn: .venv/installed-dev
	$(BIN)/python -m benchmarks.learn "$(DATA)" build/learn

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. Versions that are already locked stay as they are.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev pyproject.toml --output-file requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/python -m pip install --constraint requirements.lock --editable . >&2
	@touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/python -m pip install --constraint requirements.lock --editable '.[dev]' >&2
	@touch .venv/installed $@
