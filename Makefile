PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint gpu openi-small

demo: .venv/installed
	@$(BIN)/cxrmate demo

test: .venv/installed-all
	$(BIN)/python -m pytest -q

lint: .venv/installed-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .typing && ln -sfn .. .typing/cxrmate
	$(BIN)/mypy
	PYTHONPATH=.typing $(BIN)/lint-imports

# Installs nothing; docs/developing.md lists what it needs. The benchmark runs even if a test fails.
gpu:
	mkdir -p .typing && ln -sfn .. .typing/cxrmate
	export PYTHONPATH=$(CURDIR)/.typing; $(PYTHON) -m pytest -q -m gpu tests/model tests/devices; \
	status=$$?; $(PYTHON) benchmarks/gpu.py && exit $$status

# make openi-small OPENI=FOLDER NIH=MANIFEST; see recipes/openi_small/README.md
RECIPE := recipes/openi_small
RUNS := runs/openi-small
openi-small: .venv/installed-all
	$(BIN)/python $(RECIPE)/make_labels.py "$(OPENI)" "$(NIH)" $(RUNS)/labels.jsonl
	$(BIN)/python $(RECIPE)/make_reports.py "$(OPENI)" $(RUNS)
	$(BIN)/python -m cxrmate.trainer.sft --config $(RECIPE)/encoder.yaml
	$(BIN)/python -m cxrmate.trainer.sft --config $(RECIPE)/decoder.yaml
	$(BIN)/python -m cxrmate.trainer.rl --config $(RECIPE)/east.yaml
	$(BIN)/python $(RECIPE)/bundle.py $(RUNS)/east
	$(BIN)/python $(RECIPE)/score.py openi-small "$(OPENI)" "$(NIH)" $(RUNS)/scores

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/installed-all: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[all,dev]"
	@touch $@ .venv/installed
