PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable

.PHONY: demo test test-slow lint results

demo: $(VENV)/.installed
	$(BIN)/symfactor fit flatland-cyclic --out runs/demo --overwrite

# The tests are small, so a second process gains more than a second thread.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

test: $(VENV)/.installed-dev
	$(PYTEST) -m 'not slow'

test-slow: $(VENV)/.installed-dev
	$(PYTEST) -m slow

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
