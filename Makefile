PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --only-binary cryptography,numpy,onnxruntime
# The tested versions or, on a platform that has no wheels of those, the newest that it has. CI takes only the first.
install = $(PIP) --constraint constraints.txt --editable $(1) || \
	{ [ -z "$$CI" ] && echo "Trying other versions than the tested ones." && $(PIP) --prefer-binary --editable $(1); }

.PHONY: run test lint format eval bench lock

run: .venv/installed
	$(BIN)/headwater serve $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --dist worksteal $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

eval: .venv/installed
	$(BIN)/python -m evaluation $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m evaluation.stories)
	$(if $(ARGS),,$(BIN)/python -m evaluation.agent_tasks)

bench: .venv/installed-dev .cache/peers/installed
	.ci/install-miniflux .cache/miniflux
	$(BIN)/python -m benchmarks $(ARGS)

# Pins everything that pyproject.toml brings in.
lock:
	rm -rf .cache/lock
	$(PYTHON) -m venv .cache/lock
	.cache/lock/bin/python -m pip install --quiet --editable '.[dev]'
	.cache/lock/bin/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Headwater needs Python 3.11 or newer.")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(call install,.)
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(call install,'.[dev]')
	@touch $@ .venv/installed

# The newest `reader` needs Python 3.12; an older Python gets an older release.
PEER_PYTHON ?= $(PYTHON)
.cache/peers/installed:
	$(PEER_PYTHON) -m venv .cache/peers
	.cache/peers/bin/python -m pip install --quiet --disable-pip-version-check reader
	@touch $@
