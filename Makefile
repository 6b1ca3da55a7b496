PYTHON ?= $(or $(wildcard .venv/bin/python),python3)
BIN := .venv/bin
READY := .venv/.installed
OLD := mvtut needs Python 3.11 or later. Name one, as in PYTHON=python3.12

.PHONY: book test lab bench gpu setup

book: $(READY)  ## execute the chapters and build the site
	$(BIN)/python scripts/build_book.py

test: $(READY)  ## lint, types, unit tests, chapters, browser
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -n auto

lab: $(READY)  ## open the chapters in JupyterLab
	$(BIN)/python scripts/lab.py

bench: $(READY)  ## time mvtut beside its peers
	$(BIN)/python benchmarks/run.py

gpu: $(READY)  ## timings and tests on a CUDA device
	$(BIN)/python -m benchmarks.gpu

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "$(OLD)")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e ".[book,test]"
	touch $@
