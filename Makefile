PYTHON ?= python$(file < .python-version)
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -q -n 2 --dist worksteal --ignore tests/pytorch --ignore tests/cluster

.PHONY: bytecode demo test test-slow test-torch test-ray lint benchmark gpu-check

$(BIN)/.installed: .python-version requirements.txt requirements-dev.txt
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@

$(BIN)/.torch: $(BIN)/.installed requirements-torch.txt
	$(BIN)/pip install --quiet -r requirements-torch.txt
	touch $@

$(BIN)/.ray: $(BIN)/.installed requirements-ray.txt
	$(BIN)/pip install --quiet -r requirements-ray.txt
	touch $@

$(BIN)/.peers: $(BIN)/.torch benchmarks/requirements.txt
	$(BIN)/pip install --quiet -r benchmarks/requirements.txt
	$(BIN)/pip install --quiet --no-deps sahi==0.17.0 ultralytics==8.4.277 torchvision
	touch $@

# Tests and benchmarks start many processes. Where Python may not write its cache, each would compile the package.
bytecode: $(BIN)/.installed
	$(BIN)/python -m compileall -q yolo_augment

demo: $(BIN)/.installed
	$(BIN)/python -m yolo_augment.samples demo/data
	$(BIN)/python augment.py --source demo/data --output demo/data-processed --once
	$(BIN)/python augment.py preview --source demo/data --out demo/preview.jpg
	@echo "The dataset is in demo/data-processed. Open demo/preview.jpg to see it."

test: bytecode
	$(PYTEST) -m "not slow"

test-slow: bytecode
	$(PYTEST) -m slow

test-torch: $(BIN)/.torch
	$(BIN)/python -m pytest -q tests/pytorch

# In a network namespace of its own, as `ray start` looks for a cloud's metadata service.
test-ray: $(BIN)/.ray bytecode
	unshare --net $(if $(filter 0,$(shell id -u)),,--map-root-user) $(BIN)/python -m pytest -q tests/cluster

lint: $(BIN)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

benchmark: $(BIN)/.peers bytecode
	$(BIN)/python -m benchmarks.compare

# Installs nothing, so that it needs no network: it uses .venv if there is one, and else python3.
gpu-check:
	$(or $(wildcard $(BIN)/python),python3) -m benchmarks.gpu_check
