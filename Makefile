# Each target sets up its own environment in $(VENV). To try another compiler: make test CXX=clang++ VENV=.venv-clang
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := pyproject.toml CMakeLists.txt $(shell find src cpp templates -type f ! -name '*.pyc')
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
export CXX

.PHONY: demo test lint docs clean

demo: $(VENV)/installed
	$(BIN)/python examples/demo.py

test: $(VENV)/installed $(VENV)/test-extra
	$(BIN)/python -m pytest --numprocesses auto $(PYTEST_ARGS)

lint: $(VENV)/installed $(VENV)/lint-extra
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	find cpp tests -name '*.[ch]pp' -exec $(BIN)/clang-format --dry-run --Werror {} +

docs: $(VENV)/installed $(VENV)/docs-extra
	$(BIN)/mkdocs build

clean:
	rm -rf $(VENV) site

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --upgrade pip

# The build tools live in the environment and the build folder is kept, so a change rebuilds only what it touches.
$(VENV)/build-tools: pyproject.toml | $(BIN)/python
	$(BIN)/python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['build-system']['requires'], sep='\n')" > $@.txt
	$(INSTALL) --requirement $@.txt cmake ninja
	@touch $@

PACKAGE := $(INSTALL) --no-build-isolation --config-settings build-dir=$(VENV)/build

$(VENV)/installed: $(SOURCES) $(VENV)/build-tools
	@echo "Building tmbpy; the first time takes a few minutes."
	$(PACKAGE) .
	@touch $@

$(VENV)/%-extra: pyproject.toml | $(VENV)/installed
	$(PACKAGE) ".[$*]"
	@touch $@
