PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: install uninstall run test setup dev e2e e2e-install e2e-upgrade drills mutants bench generate lock

run: .venv/command
	$(BIN)/metaray serve --offline --port $(PORT)

# `make install ARGS=--help` lists the options.
install uninstall: .venv/command
	@$(BIN)/python -m tools.installer $@ $(ARGS)

# Each test process and each command that a test starts would compile the source anew.
# Three processes keep two cores busy, since some tests wait for a server or a browser.
test: export PYTHONDONTWRITEBYTECODE :=
test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

setup: .venv/ready

# The command, without the tools that the tests need.
.venv/command: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "metaray needs Python 3.11 or later; name one with PYTHON=")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps --require-hashes --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

.venv/ready: .venv/command requirements-dev.lock
	$(BIN)/pip install --quiet --no-deps --requirement requirements-dev.lock
	touch $@

dev: setup
	exec $(BIN)/python -m tools.dev

e2e: setup
	$(BIN)/pytest -o addopts=--import-mode=importlib -ra tests/e2e $(ARGS)

e2e-install: setup
	$(BIN)/pytest -o addopts=--import-mode=importlib -ra tests/e2e_install $(ARGS)

e2e-upgrade: setup
	$(BIN)/pytest -o addopts=--import-mode=importlib -ra tests/e2e_upgrade $(ARGS)

drills: setup
	$(BIN)/pytest -o addopts=--import-mode=importlib -rA tests/drills $(ARGS)

mutants: setup
	$(BIN)/pytest -n 2 -v tests/model/mutants.py $(ARGS)

bench: setup
	$(BIN)/python -m tools.compare $(ARGS)

generate: setup
	$(BIN)/python -m tools.generate

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --generate-hashes \
		-o requirements.lock
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --extra dev \
		--constraint requirements.lock -o requirements-dev.lock
