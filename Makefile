# Each target sets up its own environment in $(VENV). To try another compiler: make test CXX=clang++ VENV=.venv-clang
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
STUB := src/tmbpy/_core.pyi
SOURCES := pyproject.toml CMakeLists.txt $(shell find cmake src cpp templates -type f ! -name '*.pyc' ! -path $(STUB))
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test sanitize lint stub docs wheel clean

demo: $(VENV)/installed
	$(BIN)/python examples/demo.py

test: $(VENV)/installed $(VENV)/test-extra
	$(TEST_SETTINGS) $(BIN)/python -m pytest --numprocesses auto $(PYTEST_ARGS)

# The tests of compiled code, with the runtime and the models under AddressSanitizer and UndefinedBehaviorSanitizer.
# It needs clang++ on Linux, with its sanitizers (Debian: libclang-rt-dev). SANITIZED_TESTS chooses other tests.
SANITIZED_TESTS ?= tests/engine tests/linalg tests/functions tests/language tests/template tests/checks/test_simulate.py
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -gline-tables-only
# Python is not built with the sanitizers, so they are loaded before it, with the C++ library whose `throw` they wrap.
# Python also leaves memory unfreed at its end, which would count as leaks.
SANITIZED = LD_PRELOAD='$(shell clang++ -print-file-name=libclang_rt.asan-$$(uname -m).so) libstdc++.so.6' \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
	CXX='env -u LD_PRELOAD clang++ $(SANITIZERS)'
# AddressSanitizer holds freed memory back, so the process grows.
GROWTH_TEST := tests/engine/test_process.py::test_a_thousand_objects_leave_nothing_behind

sanitize:
	$(MAKE) test VENV=$(VENV)-sanitize CXX=clang++ TEST_SETTINGS="$(SANITIZED)" \
		BUILD_SETTINGS="-C cmake.build-type=Sanitize -C 'cmake.define.CMAKE_CXX_FLAGS_SANITIZE=-DNDEBUG $(SANITIZERS)'" \
		PYTEST_ARGS="--capture=sys --deselect $(GROWTH_TEST) $(SANITIZED_TESTS) $(PYTEST_ARGS)"

lint: stub
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	find cpp tests -name '*.[ch]pp' -exec $(BIN)/clang-format --dry-run --Werror {} +

# The types of the extension, for mypy and editors. stubgen writes the members of enums as class variables.
stub: $(VENV)/installed $(VENV)/lint-extra
	$(BIN)/stubgen --quiet --module tmbpy._core --output $(VENV)/stubs
	sed -e '/ _[a-z0-9_]*: ClassVar/d' -e 's/: ClassVar.*/ = .../' -e 's/\*[a-z]*args/&: object/g' \
		$(VENV)/stubs/tmbpy/_core.pyi > $(STUB)

docs: $(VENV)/installed $(VENV)/docs-extra
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

# A manylinux_2_28 wheel in dist/, built by ziglang. The tools and the runtime's objects serve every version of Python,
# so a second takes half a minute: make wheel PYTHON=python3.14 VENV=.venv-3.14
WHEEL_TOOLS := $(CURDIR)/build/wheel-tools
WITH_WHEEL_TOOLS := PYTHONPATH="$(WHEEL_TOOLS)" PATH="$(WHEEL_TOOLS)/bin:$$PATH"

wheel: build/wheel-tools.txt | $(BIN)/python
	rm -rf build/unchecked
	$(WITH_WHEEL_TOOLS) TMBPY_PORTABLE=1 $(BIN)/python -m pip wheel --quiet --no-deps --no-build-isolation \
		-C build-dir=build/wheel --wheel-dir build/unchecked .
	$(WITH_WHEEL_TOOLS) $(BIN)/python -m auditwheel repair --only-plat --plat manylinux_2_28_$$(uname -m) \
		--wheel-dir dist build/unchecked/*.whl

# The slow checks of other compilers, versions and platforms. docs/install.md says what each needs.
check-wheel check-oldest: wheel
check-compilers check-interpreter: $(VENV)/test-extra
check-%: build/wheel-tools.txt
	PYTHON="$(abspath $(BIN))/python" bash .ci/checks.sh $*

clean:
	rm -rf $(VENV) $(VENV)-sanitize build dist site $(STUB)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --upgrade pip

READ_PROJECT := import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))
BUILD_TOOLS := *project['build-system']['requires'], 'cmake', 'ninja'

# Only a change to the list installs them again, since their new headers would have everything compiled again.
build/wheel-tools.txt: pyproject.toml | $(BIN)/python
	@mkdir -p build
	$(BIN)/python -c "$(READ_PROJECT); print($(BUILD_TOOLS), *project['project']['optional-dependencies']['compiler'], \
		'auditwheel', 'patchelf', sep='\n')" > $@.new
	cmp -s $@.new $@ || $(INSTALL) --upgrade --target "$(WHEEL_TOOLS)" --requirement $@.new
	@mv $@.new $@

# The build tools live in the environment and the build folder is kept, so a change rebuilds only what it touches.
$(VENV)/build-tools: pyproject.toml | $(BIN)/python
	$(BIN)/python -c "$(READ_PROJECT); print($(BUILD_TOOLS), sep='\n')" > $@.txt
	$(INSTALL) --requirement $@.txt
	@touch $@

PACKAGE := $(INSTALL) --no-build-isolation -C build-dir=$(VENV)/build $(BUILD_SETTINGS)

$(VENV)/installed: $(SOURCES) $(VENV)/build-tools
	@echo "Building tmbpy; the first time takes a few minutes."
	$(PACKAGE) .
	@touch $@

$(VENV)/%-extra: pyproject.toml | $(VENV)/installed
	$(PACKAGE) ".[$*]"
	@touch $@
