PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint chaos fuzz bench constraints

demo: .venv/installed
	$(BIN)/heapwatch up --demo

test: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: .venv/installed
	$(BIN)/python -m tests.chaos $(if $(FAULTS),--faults $(FAULTS)) $(if $(SEED),--seed $(SEED))

fuzz: .venv/installed
	$(BIN)/python -m tests.fuzz $(CASE) $(if $(SEED),--seed $(SEED)) $(if $(SAMPLES),--samples $(SAMPLES))

bench: .venv/installed
	$(BIN)/python -m benchmarks $(CASE)

# Pins what is installed now.
constraints:
	$(BIN)/pip freeze --exclude-editable > constraints.txt

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@
