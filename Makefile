PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --disable-pip-version-check --constraint constraints.txt
NODE_TESTS := tests
FRAMEWORKS := tests/conformance/frameworks

.PHONY: run test test-slow test-install lint benchmark

# make run ARGS="examples/support.py --port 9000"
run: .venv/installed
	$(BIN)/antiphon serve $(ARGS)

# Most tests run side by side. Real models in real time need the cores to themselves.
test: .venv/installed-dev $(NODE_TESTS)/node_modules $(FRAMEWORKS)/.venv/installed
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else
	$(BIN)/pytest --numprocesses 4 --dist worksteal --timeout 300 \
	  --ignore tests/installing -k "virtual_time or not real_models"
	$(BIN)/pytest tests/real_models -m "not (slow or virtual_time)"
endif

test-slow: .venv/installed-dev
	$(BIN)/pytest tests/real_models -m slow $(ARGS)

# Installs afresh, from a wheel and from git, with python3.11 and python3.13. It needs the network.
test-install: .venv/installed-dev
	$(BIN)/pytest tests/installing $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed-dev: EXTRAS := [dev]
.venv/installed .venv/installed-dev: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Antiphon needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@echo "Installing dependencies. This takes a minute or two, once."
	$(PIP) --quiet --editable '.$(EXTRAS)'
	@touch .venv/installed $@

# Without npm, the tests of the JavaScript SDK, of types and of accessibility skip.
$(NODE_TESTS)/node_modules: $(NODE_TESTS)/package.json
	if command -v npm >/dev/null; then \
	  cd $(NODE_TESTS) && npm install --no-package-lock --no-audit --no-fund && touch node_modules; \
	fi

# Pipecat's and LiveKit's clients, apart from our own dependencies.
$(FRAMEWORKS)/.venv/installed: $(FRAMEWORKS)/requirements.txt $(FRAMEWORKS)/constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --disable-pip-version-check --quiet \
	  --requirement $< --constraint $(FRAMEWORKS)/constraints.txt
	@touch $@
