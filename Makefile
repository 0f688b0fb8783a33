PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: install demo test test-bounds lint docs bench

install: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: $(READY)
	$(BIN)/streamkde replay river:ImageSegments

test: $(READY)
	$(BIN)/pytest

# Compiled code checks no index. Here it is compiled again, into a cache of its own, to check each.
test-bounds: $(READY)
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.venv/bounds-cache $(BIN)/pytest tests/contract

# The API reference, from the docstrings. It starts at build/api/index.html.
docs: $(READY)
	$(BIN)/python -m tools.reference

.venv/peers: $(READY)
	$(BIN)/pip install --quiet --editable ".[bench]"
	touch $@

# With STREAMS=folder, only the tables of accuracy, on that folder's CSV files.
bench: .venv/peers
	$(BIN)/python -m benchmarks.records $(STREAMS)
	$(BIN)/python -m benchmarks.accuracy $(STREAMS)
ifndef STREAMS
	$(BIN)/python -m benchmarks.novelty
	$(BIN)/python -m benchmarks.estimators
	$(BIN)/python -m benchmarks.costs
	$(BIN)/python -m benchmarks.cliffs
	$(BIN)/python -m benchmarks.replay
	$(BIN)/python -m benchmarks.merges
	$(BIN)/python -m benchmarks.spark
endif

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.PHONY: broker demo-kafka bench-kafka bench-join soak

broker:
	exec $(PYTHON) -m tools.broker

demo-kafka: $(READY)
	$(BIN)/python -m demos.kafka_loop

# Quix Streams needs an older confluent-kafka than the registry extra, so it has an environment.
QUIX := .venv/quix

$(QUIX)/ready:
	$(PYTHON) -m venv $(QUIX)
	$(QUIX)/bin/pip install --quiet "quixstreams==3.28.*" river
	touch $@

bench-kafka: $(READY) $(QUIX)/ready
	$(BIN)/python -m benchmarks.kafka_speed --quix $(QUIX)/bin/python

bench-join: $(READY)
	$(BIN)/python -m benchmarks.kafka_join

soak: $(READY)
	$(BIN)/python -m benchmarks.kafka_soak
