PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
LOWEST := .venv-lowest
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable

.PHONY: demo test test-slow test-lowest lint results

demo: $(VENV)/.installed
	$(BIN)/symfactor fit flatland-cyclic --out runs/demo --overwrite

# The tests are small, so a second process gains more than a second thread. Many start the command, which would
# compile the package each time where caching bytecode is turned off. Files go out in order, since sorting
# them by their number of tests leaves a few long fits for one process at the end.
PYTEST := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test: $(VENV)/.installed-dev
	$(PYTEST) -m 'not slow'

test-slow: $(VENV)/.installed-dev
	$(PYTEST) -m slow

LOWEST_TESTS := tests/test_install.py tests/core/test_overlaps.py

# A few fits with every dependency at its lower bound. The package is built and installed as a user's would be.
test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/python -m pip install --quiet --no-deps --no-build-isolation --force-reinstall .
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(LOWEST)/bin/python -m pytest $(LOWEST_TESTS)

# Hours on two cores. It resumes where it was stopped, and needs the COIL-100 photographs (docs/worlds.md).
results: $(VENV)/.installed
	$(BIN)/symfactor bench paper --out runs/results
	$(BIN)/symfactor bench continuous --out runs/results
	cp runs/results/*.md runs/results/*.png docs/results/

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	touch $@ $(VENV)/.installed

$(LOWEST)/.installed: pyproject.toml .ci/lowest.py
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python .ci/lowest.py > $(LOWEST)/requirements.txt
	$(LOWEST)/bin/python -m pip install --no-compile --requirement $(LOWEST)/requirements.txt pytest
	touch $@
