PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --disable-pip-version-check --quiet --editable
# ARGS goes to pytest, as in: make test ARGS="tests/orb -x"
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile
# `make test-all` compiles the GPU kernels, with or without a GPU. For an older driver, use GPU=cuda12.
GPU ?= $(if $(filter Linux,$(shell uname)),cuda13)
# These are the other forms of the vector code, each with the flag that a processor needs to run it.
FORMS := skylake-avx512:avx512bw haswell:avx2 generic:
# With QEMU on Debian, it also fetches a Python for ARM. ARM= leaves that out.
ARM ?= $(and $(shell command -v qemu-aarch64),$(shell grep -sx ID=debian /etc/os-release))
KERNEL_TESTS := tests/simd/test_operations.py tests/orb tests/doa tests/conv

.PHONY: demo test test-all test-rest lint docs clean

demo: .venv/has-core
	$(BIN)/senseline demo

# The software, on this processor.
test: .venv/has-test
	$(PYTEST) -m 'not (hardware or gpu or slow)' $(ARGS)

test-all: test test-rest

# What `make test` leaves out: hardware, the GPU, the C library, slow tests, and other processors.
test-rest: .venv/has-all $(if $(ARM),.venv/has-arm-python)
	$(PYTEST) -m 'hardware or gpu or slow'
	@for form in $(FORMS); do \
	    if grep -qs "$${form#*:}" /proc/cpuinfo; then \
	        echo "== Compiled for $${form%:*}"; \
	        NUMBA_CPU_NAME=$${form%:*} NUMBA_CPU_FEATURES= \
	            $(PYTEST) -q -m 'not (hardware or gpu or slow)' $(KERNEL_TESTS) || exit; \
	    else echo "== Skipped $${form%:*}, which this processor cannot run"; fi; \
	done

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The manual and the API reference, as a site in site/.
docs: .venv/has-docs
	$(BIN)/mkdocs build --strict

clean:
	rm -rf .venv senseline-demo site

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/has-all: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[dev,bench$(GPU:%=,%)]'
	touch $@

.venv/has-arm-python: .ci/arm-python .venv/has-all
	.ci/arm-python .venv/arm64
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[$*]'
	touch $@
