# Every target installs what it needs into $(VENV), at the versions in constraints.txt.

PYTHON ?= python3
VENV ?= .venv
BYTECODE ?= --compile-bytecode
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints constraints.txt
LINKED := $(patsubst %,src/rsvr/%/__init__.py,core service migrations)

# Without cached bytecode, each of the processes that the tests start takes several times as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve install dev test lint release-check benchmarks constraints

serve: install  ## ARGS="--port 9000"
	$(BIN)/rsvr serve $(ARGS)

install: $(VENV)/.compiled

dev: install $(VENV)/.group-test $(VENV)/.group-lint

test: install $(VENV)/.group-test  ## ARGS="-k client"
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: $(VENV)/.group-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

release-check: $(VENV)/.installed  ## git and the zip get the last commit
	bash .ci/installs wheels_everywhere from_a_wheel from_git from_a_zip

benchmarks: install $(VENV)/.group-benchmarks  ## DATA=the folder of public tables
	$(BIN)/python -m benchmarks --data $(or $(DATA),$(error Say where the tables are: make benchmarks DATA=FOLDER))

constraints: $(BIN)/uv  ## ARGS=--upgrade
	$(BIN)/uv pip compile --quiet --universal --fork-strategy fewest --python-version 3.11 --no-annotate \
		--all-extras --group test --group lint --group benchmarks --group install \
		--custom-compile-command "make constraints" --output-file constraints.txt $(ARGS) pyproject.toml

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rsvr needs Python 3.11 or newer: set PYTHON=")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

# A zip download turns these links into text files.
$(LINKED): src/rsvr/%/__init__.py:
	@rm -f src/rsvr/$* && ln -s ../../$* src/rsvr/$*

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/uv $(LINKED)
	@echo "Installing rsvr into $(VENV)"
	@$(INSTALL) $(BYTECODE) --editable ".[onnx]"
	@touch $@

$(VENV)/.group-%: $(VENV)/.installed
	@echo "Installing the $* tools"
	@$(INSTALL) --group $*
	@touch $@

$(VENV)/.compiled: $(VENV)/.installed $(shell find core -name '*.py')
	@echo "Compiling the numeric loops that are new or have changed"
	@$(BIN)/python -m compileall -q core service migrations
	@$(BIN)/python -c 'from rsvr.core import training; training.warm_up()'
	@touch $@
