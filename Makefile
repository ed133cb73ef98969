PYTHON ?= python3
BIN := .venv/bin
export DENO_NO_UPDATE_CHECK := 1

.PHONY: install install-bench demo test test-slow test-install lint format bench bench-all bench-million chaos chaos-short fuzz requirements

install: .venv/installed

# Other Pythons lack a wheel of some dependency. pyproject.toml has the same range.
CHECK_PYTHON := import sys, sysconfig; \
	fits = (3, 11) <= sys.version_info[:2] <= (3, 14) and not sysconfig.get_config_var("Py_GIL_DISABLED"); \
	sys.exit(0 if fits else "Playfold needs Python 3.11 to 3.14, and not a free-threaded build. " \
	"%s is %d.%d. %s" % ((sys.executable,) + tuple(sys.version_info[:2]) + (sys.argv[1],)))

# Installs the pins in the first prerequisite, then Playfold itself.
define INSTALL
	@$(PYTHON) -c '$(CHECK_PYTHON)' 'Name another, as in `make install PYTHON=python3.14`.'
	@test ! -x $(BIN)/python || $(BIN)/python -c '$(CHECK_PYTHON)' 'Remove .venv, which has that one.'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install $(1) --disable-pip-version-check --require-hashes -r $<
	$(BIN)/pip install $(1) --disable-pip-version-check --no-deps --no-build-isolation -e .
endef

.venv/installed: requirements.txt pyproject.toml package-lock.json
	$(call INSTALL,--quiet)
	touch $@ .venv/demo-installed

.venv/demo-installed: requirements-demo.txt pyproject.toml package-lock.json
	$(call INSTALL,--no-compile)
	touch $@

install-bench: .venv/bench-installed

demo: .venv/demo-installed
	$(BIN)/playfold demo

# Tests that share services go to one worker. tests/conftest.py makes the groups.
GROUPED := --dist loadgroup --no-loadscope-reorder

test: install
	$(BIN)/pytest -n 3 $(GROUPED)

test-slow: install
	$(BIN)/pytest -n 3 $(GROUPED) -m slow --ignore tests/chaos --ignore tests/manual/test_installing.py

test-install: install
	$(BIN)/pytest -m slow tests/manual/test_installing.py

chaos: install
	$(BIN)/pytest -m slow -s tests/chaos -k sixty_faults

chaos-short: install
	$(BIN)/pytest -m slow -s tests/chaos -k one_fault_of_each_kind

# TARGET is one or more of records, files, segments and archives. SECONDS is for each of them.
fuzz: .venv/fuzz-installed
	$(BIN)/python -m tests.fuzz $(TARGET) $(if $(SECONDS),--seconds $(SECONDS)) $(FLAGS)

.venv/fuzz-installed: tests/fuzz/requirements.txt | .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --require-hashes -r $<
	touch $@

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deno fmt --check
	$(BIN)/deno lint
	$(BIN)/deno check --no-remote --no-npm services tests

format: install
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/deno fmt

# Pins every dependency of the package, its build and its tests by version and hash.
PIN := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate
requirements:
	$(PIN) pyproject.toml --all-extras --group dev -o requirements.txt
	$(PIN) pyproject.toml --group build --constraints requirements.txt -o requirements-demo.txt
	$(PIN) --group fuzz -o tests/fuzz/requirements.txt
	echo schemathesis | $(PIN) - -o tests/gateway/schemathesis.txt
	$(PIN) benchmarks/requirements/harness.in --constraints requirements.txt -o benchmarks/requirements/harness.txt
	$(PIN) benchmarks/requirements/quix.in -o benchmarks/requirements/quix.txt

# DOCUMENT=path replaces the campaign fold. FLAGS are those of `python -m benchmarks all --help`.
BENCH_FLAGS = $(if $(DOCUMENT),--document "$(DOCUMENT)") $(FLAGS)

bench: .venv/bench-installed
	$(BIN)/python -m benchmarks quick $(BENCH_FLAGS)

bench-all: .venv/bench-installed .venv/quix/installed
	$(BIN)/python -m benchmarks all $(BENCH_FLAGS)

bench-million: .venv/bench-installed
	$(BIN)/python -m benchmarks.million $(FLAGS)

.venv/bench-installed: benchmarks/requirements/harness.txt | .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --require-hashes -r $<
	touch $@

# Quix Streams needs an older confluent-kafka than Playfold does.
.venv/quix/installed: benchmarks/requirements/quix.txt | .venv/installed
	$(BIN)/python -m venv .venv/quix
	.venv/quix/bin/pip install --quiet --disable-pip-version-check --require-hashes -r $<
	touch $@
