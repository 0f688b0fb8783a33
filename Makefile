PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: install demo test lint bench

install: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: $(READY)
	$(BIN)/streamkde replay river:ImageSegments

test: $(READY)
	$(BIN)/pytest

# With STREAMS=folder, only the accuracy table, on that folder's CSV files.
bench: $(READY)
	$(BIN)/python -m benchmarks.accuracy $(STREAMS)
ifndef STREAMS
	$(BIN)/python -m benchmarks.estimators
	$(BIN)/python -m benchmarks.cliffs
	$(BIN)/python -m benchmarks.replay
endif

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.PHONY: broker demo-kafka bench-kafka

broker:
	exec $(PYTHON) -m tools.broker

demo-kafka: $(READY)
	$(BIN)/python -m demos.kafka_loop

bench-kafka: $(READY)
	$(BIN)/python -m benchmarks.kafka_speed
