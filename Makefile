PYTHON ?= python3
BIN := .venv/bin
CONFIG ?= $(wildcard routeproof.yaml)

.PHONY: run demo test lint bench dev

# make run CONFIG=my.yaml ARGS="--port 9000"
run: .venv/installed
	$(BIN)/routeproof serve $(if $(CONFIG),--config "$(CONFIG)") $(ARGS)

demo: .venv/installed
	$(BIN)/routeproof demo $(ARGS)

# make test ALL=1 adds the fault tests and a real LiteLLM proxy, which takes about 800 MB.
test: dev
	$(if $(ALL),bash .ci/install-litellm)
	$(BIN)/pytest -rs $(if $(ALL),,-m 'not slow') $(ARGS)

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: dev
	$(BIN)/python -m compileall -q client controlplane evaluations routes
	$(BIN)/python -m benchmarks $(ARGS)

dev: .venv/installed-dev

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Routeproof needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	@touch .venv/installed $@
