# The version in .python-version if it is installed, and otherwise the default one.
PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)
BIN := $(CURDIR)/.venv/bin
FOLDERS := datamodules zoo benchmarks recipes

.PHONY: install demo test lint speed

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	$(BIN)/pip install --quiet --no-deps imdlbenco==0.1.45  # a peer to compare with; its own pins clash with ours
	touch $@

demo: install
	$(BIN)/forgeryzoo demo --out demo

test: install
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile

speed: install
	$(BIN)/python -m forgeryzoo.benchmarks.speed

# mypy finds the four folders under their common name through a link in a scratch folder.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	scratch=$$(mktemp -d) && trap 'rm -r "$$scratch"' EXIT && cd "$$scratch" && ln -s "$(CURDIR)" forgeryzoo && \
		$(BIN)/mypy --config-file "$(CURDIR)/pyproject.toml" --cache-dir "$(CURDIR)/.mypy_cache" \
		$(FOLDERS:%=-p forgeryzoo.%)
