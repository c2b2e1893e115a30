# Needs Python 3.11+ and cargo. Each target installs what it needs into .venv.

PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
CRATE := --manifest-path rustbpe/Cargo.toml
CORE := pyproject.toml rustbpe/Cargo.toml rustbpe/Cargo.lock rustbpe/build.rs \
	$(shell find rustbpe/src -name '*.rs')

export MATURIN_NO_MISSING_BUILD_BACKEND_WARNING := 1
export PYO3_PYTHON := $(abspath $(BIN)/python)

.DEFAULT_GOAL := help
.PHONY: help run test lint format dist setup

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-7s %s\n", $$1, $$2 }' Makefile

run: .venv/toktui.stamp ## Open the app, or run a command: make run ARGS="train --headless"
	@$(BIN)/toktui $(ARGS)

test: setup ## Run the Rust tests, and the Python tests but the slow ones; ARGS go to pytest
	cargo test $(CRATE) --locked
	PYTHONWARNDEFAULTENCODING=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 \
		--dist loadfile -m 'not slow' --frames read $(ARGS)

lint: setup ## Check style and types, in both languages
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	cargo fmt $(CRATE) --check
	cargo clippy $(CRATE) --locked --all-targets -- --deny warnings
	cargo clippy $(CRATE) --locked --all-targets --features python -- --deny warnings
	RUSTDOCFLAGS="--deny warnings" cargo doc $(CRATE) --locked --no-deps

format: .venv/tools.stamp ## Format both languages
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	cargo fmt $(CRATE)

dist: .venv/tools.stamp ## Build the sdist into dist/, and the wheel from it
	rm -rf dist
	$(BIN)/python -m build

setup: .venv/toktui.stamp .venv/tools.stamp ## Only install toktui and the development tools

# An environment that uv made has no pip, and dependency groups need a recent one.
.venv/pip.stamp:
	@test -x $(BIN)/python -o -n "$(PYTHON)" || { echo "toktui needs Python 3.11+." >&2; exit 1; }
	@test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@$(BIN)/python -m pip --version >/dev/null 2>&1 || $(BIN)/python -m ensurepip >/dev/null
	@$(PIP) 'pip>=25.1'
	@touch $@

.venv/toktui.stamp: .venv/pip.stamp $(CORE)
	@command -v cargo >/dev/null || { echo "toktui needs cargo: see https://rustup.rs" >&2; exit 1; }
	@echo "Building toktui. The first time takes a few minutes." >&2
	@$(PIP) --editable .
	@touch $@

.venv/tools.stamp: .venv/pip.stamp pyproject.toml
	@echo "Installing the development tools." >&2
	@$(PIP) --group dev
	@touch $@
