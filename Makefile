# Not yet 3.15, for which neither this torch nor h5py, which pynwb needs, has a build.
PYTHON ?= python$(shell cat .python-version)
VENV := .venv
BIN := $(VENV)/bin
OUT ?= build/html
PEERS ?= ../shared/peers

# Recordings beside the checkout are used where they are.
ifneq ($(wildcard ../shared/data),)
export SKMANIFOLD_DATA ?= $(abspath ../shared/data)
endif

.PHONY: demo test lint doc benchmark

demo: $(VENV)/.with-plot
	$(BIN)/python examples/demo.py build/demo.png

# Two processes of one thread each. The tests of threads need several, and so run apart.
test: $(VENV)/.with-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --ignore tests/test_threads.py
	$(BIN)/pytest tests/test_threads.py

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

doc: $(VENV)/.with-doc
	$(BIN)/sphinx-build -W doc $(OUT)

benchmark: $(VENV)/.with-dev $(VENV)-peers/.ready
	$(BIN)/python -m benchmarks --peers $(PEERS) --peers-python $(VENV)-peers/bin/python $(ARGS)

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
