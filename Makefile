PYTHON ?= python3
BIN := .venv/bin
INSTALLER ?= $(BIN)/pip

export GX_ANALYTICS_ENABLED := false
export ORT_DISABLE_TELEMETRY := 1
export HF_HUB_DISABLE_TELEMETRY := 1
export MLFLOW_DISABLE_TELEMETRY := true
export AWS_EC2_METADATA_DISABLED := true

.DELETE_ON_ERROR:
.PHONY: demo test integrations cluster installs lint install constraints

demo: install  ## Run simulated streams through the real DAGs
	$(BIN)/fdesl demo

test: install  ## Run the tests. On their small tables, more polars threads only cost time
	POLARS_MAX_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup

integrations: install  ## The slow tests: the extras, a browser, whole servers and the public data
	$(BIN)/pytest -n 2 --dist loadgroup -m integrations

cluster: install  ## Run a real scheduler with Celery workers (docs/deployment.md). ONLY=backfill picks one
	FDESL_REQUIRE_TOOLS=1 $(BIN)/pytest -m cluster tests/cluster -k '$(ONLY)' --verbose

installs: install  ## Run the demo from new environments. FROM=wheel or FROM=git does only one
	$(BIN)/pytest -m installs tests/packaging/test_installs.py -k '$(FROM)' --verbose

lint: install  ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fdesl needs Python 3.11: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv. The first time takes a few minutes."
	$(INSTALLER) install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

docker/.env:  ## Make the secrets of the Compose stack
	umask 077 && $(PYTHON) docker/make_secrets.py > $@

constraints:  ## Pin what .venv holds now, without build tags such as +cpu
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip \
		| sed -E 's/\+[a-z0-9.]+$$//; s/^onnxruntime(-gpu)?==(.*)/onnxruntime==\2\nonnxruntime-gpu==\2/' > constraints.txt
