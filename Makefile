PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --disable-pip-version-check --constraint constraints.txt
NODE_TESTS := tests/conformance/node

.PHONY: run test lint benchmark

# make run ARGS="examples/support.py --port 9000"
run: .venv/installed
	$(BIN)/antiphon serve $(ARGS)

test: .venv/installed-dev $(NODE_TESTS)/node_modules
	$(BIN)/pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Antiphon needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@echo "Installing dependencies. This takes a minute or two, once."
	$(PIP) --quiet --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --quiet --editable '.[dev]'
	@touch $@

# Without npm, the tests of the JavaScript SDK skip.
$(NODE_TESTS)/node_modules: $(NODE_TESTS)/package.json
	if command -v npm >/dev/null; then \
	  cd $(NODE_TESTS) && npm install --no-package-lock --no-audit --no-fund && touch node_modules; \
	fi
