PYTHON ?= python3
BIN := .venv/bin
# The tests compile the GPU kernels, with or without a GPU. For an older driver, use GPU=cuda12.
GPU ?= $(if $(filter Linux,$(shell uname)),cuda13)

.PHONY: demo test lint clean

demo: .venv/has-core
	$(BIN)/senseline demo

# ARGS goes to pytest, as in: make test ARGS="tests/orb -x"
test: .venv/has-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile $(ARGS)

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

clean:
	rm -rf .venv senseline-demo

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --disable-pip-version-check --quiet --editable .
	touch $@

.venv/has-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --disable-pip-version-check --quiet --editable '.[dev$(GPU:%=,%)]'
	touch $@ .venv/has-core
