PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
OUT ?= build/html
PEERS ?= ../shared/peers

# Recordings beside the checkout are used where they are.
ifneq ($(wildcard ../shared/data),)
export SKMANIFOLD_DATA ?= $(abspath ../shared/data)
endif

.PHONY: demo test test-oldest lint doc benchmark

demo: $(VENV)/.with-plot
	$(BIN)/python examples/demo.py build/demo.png

# Two processes of one thread each. The tests of threads need several, and so run apart.
test: $(VENV)/.with-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --ignore tests/test_threads.py
	$(BIN)/pytest tests/test_threads.py

test-oldest: $(VENV)-oldest/.ready
	$(VENV)-oldest/bin/pytest

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

doc: $(VENV)/.with-doc
	$(BIN)/sphinx-build -W doc $(OUT)

benchmark: $(VENV)/.with-dev $(VENV)-peers/.ready
	$(BIN)/python -m benchmarks --peers $(PEERS) --peers-python $(VENV)-peers/bin/python $(ARGS)

# Each lower bound in setup.cfg as an exact version, but for torch's.
$(VENV)-oldest/.ready: setup.cfg
	$(PYTHON) -m venv $(@D)
	sed -n '/torch\|setuptools/d; s/^    \([a-z-]*\)>=/\1==/p' setup.cfg > $(@D)/bounds.txt
	$(@D)/bin/pip install --quiet torch==2.13.0
	$(@D)/bin/pip install --quiet --constraint $(@D)/bounds.txt --editable ".[dev]"
	touch $@

# The peers need an older pandas, so they have a venv of their own.
$(VENV)-peers/.ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $(PEERS)/requirements.txt dynamax
	touch $@

$(VENV)/.with-%: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
