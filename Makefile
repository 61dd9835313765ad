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

# Installs nothing: it needs only torch, torchvision, transformers, timm, pytest and hypothesis.
gpu:
	mkdir -p .typing && ln -sfn .. .typing/cxrmate
	PYTHONPATH=$(CURDIR)/.typing $(PYTHON) -m pytest -q -m gpu tests/model
	PYTHONPATH=$(CURDIR)/.typing $(PYTHON) benchmarks/generation.py --device cuda

# make openi-small DATASET=studies.jsonl
openi-small: .venv/installed-all
	$(BIN)/accelerate launch --num_processes 1 trainer/sft.py --config openi-encoder --dataset "$(DATASET)" --seed 0
	$(BIN)/accelerate launch --num_processes 1 trainer/sft.py --config openi-decoder --dataset "$(DATASET)" --seed 0
	$(BIN)/accelerate launch --num_processes 1 trainer/rl.py --config openi-rl --dataset "$(DATASET)" --seed 0
	$(BIN)/python -m cxrmate.hub.bundling runs/openi-rl

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/installed-all: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[all,dev]"
	@touch $@ .venv/installed
