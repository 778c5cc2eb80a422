PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench picture test-altered browser-tools check-wheel check-install

demo: .venv/has-nearkin
	$(BIN)/nearkin compare sample:wine

# Compiling first spares each of the workers from doing it.
test: .venv/has-test
	$(BIN)/nearkin prepare
	$(BIN)/pytest -q -n 2

# Every alteration of every kind of model file, with bounds checks in compiled code.
test-altered: .venv/has-test
	NUMBA_BOUNDSCHECK=1 $(BIN)/nearkin prepare
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -n 2 tests/storage/test_altered_models.py

# For the tests of pages: the accessibility checker, and Firefox's driver, which Debian does not have.
browser-tools:
	npm install --silent --no-save --no-package-lock --prefix build/axe axe-core@4
	test -x build/gecko/bin/geckodriver || micromamba create --quiet --yes -p $(CURDIR)/build/gecko -c conda-forge geckodriver

check-wheel:
	PYTHON=$(PYTHON) scripts/check-install wheel

check-install:
	PYTHON=$(PYTHON) scripts/check-install wheel git read-only upgrade lowest aeon

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual and the API reference, in build/docs. docs/api holds the pages that Sphinx generates on the way.
docs: .venv/has-docs
	rm -rf docs/api build/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/docs

picture: .venv/has-nearkin
	$(BIN)/python docs/picture.py

# make bench ONLY="knn kdtree" runs some of them.
bench: .venv/has-peers
	$(BIN)/python -m benchmarks $(ONLY)

.venv/has-nearkin: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-%: .venv/has-nearkin
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
