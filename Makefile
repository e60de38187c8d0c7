# Everything installs into .venv. Only Python 3.11+ and Rust are needed.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
PIP := $(BIN)/pip install --quiet --no-compile
export PATH := $(BIN):$(PATH)
# The wheel's build and the Rust tests then share the compiled dependencies.
export CARGO_TARGET_DIR ?= $(CURDIR)/target

SOURCES := Cargo.toml Cargo.lock pyproject.toml \
	$(shell find rust python -type f ! -name '*.pyc' ! -name '*.so')

.PHONY: demo test lint docs bench develop release-check clean

demo: .venv/installed
	$(PIP) "$$(echo dist/*.whl)[plot,vessels]"
	$(BIN)/python examples/vessels.py demo

test: lint docs
	cargo test --quiet -p treemorph
	$(BIN)/pytest --quiet --numprocesses 2

lint: .venv/tools
	cargo fmt --all --check
	cargo clippy --quiet --workspace --all-targets -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy

docs: .venv/tools
	$(BIN)/sphinx-build --quiet --fail-on-warning docs site

bench: .venv/tools
	$(PIP) --group bench
	$(BIN)/python benches/run.py --save target/bench

# An editable install, for work on the Python side. `make test` replaces it.
develop: .venv/tools
	VIRTUAL_ENV=$(CURDIR)/.venv $(BIN)/maturin develop --profile quick
	rm .venv/installed

release-check: .venv/installed
	tests/release.sh wheel sdist git crate

clean:
	rm -rf .venv demo dist site target

.venv/made:
	$(PYTHON) -m venv .venv
	$(PIP) "pip>=25.1" "maturin>=1.9.4,<2"
	touch $@

# The wheel is built from the sdist, so the tests see what a user gets.
.venv/installed: .venv/made $(SOURCES)
	rm -rf dist
	$(BIN)/maturin build --quiet --release --sdist --out dist
	$(PIP) --force-reinstall --no-deps dist/*.whl
	touch $@

.venv/tools: .venv/installed
	$(PIP) "$$(echo dist/*.whl)[all]" --group test --group docs
	touch $@
