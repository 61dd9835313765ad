"""Find laboratory exams and their results in clinical text: train, extract, score and crossval."""

import argparse
import json
import logging
import sys
from dataclasses import asdict, fields
from io import TextIOWrapper
from pathlib import Path
from typing import Any, cast

from cxrmate.cli.options import add_device_options, positive
from cxrmate.files.folders import new_folder
from cxrmate.files.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    parsers = {}
    for action in (extract, train, score, crossval):
        parsers[action] = actions.add_parser(action.__name__, help=action.__doc__, description=action.__doc__)
        parsers[action].set_defaults(action=action)

    add = parsers[extract].add_argument
    add("inputs", nargs="+", metavar="INPUT", help="plain text, PubTator, a folder of them, or - for standard input")
    add("--model", metavar="DIR", help="made by `labs train` (default: the bundled Italian model)")
    add("--format", choices=["jsonl", "csv", "pubtator"], default="jsonl", help="default: jsonl")
    add("--spacy", metavar="MODEL", help="where a CRF's spaCy model is, if it has moved")
    add_device_options(parsers[extract])

    _add_training_options(parsers[train])
    parsers[train].add_argument("--output", type=Path, required=True, metavar="DIR", help="a new or empty folder")

    parsers[score].add_argument("gold", metavar="GOLD", help="PubTator")
    parsers[score].add_argument("predicted", metavar="PREDICTED", help="PubTator")

    _add_training_options(parsers[crossval])
    add = parsers[crossval].add_argument
    add("--folds", type=positive, default=5, metavar="N", help="default: 5")
    add("--fold-seed", type=int, metavar="N", help="shuffle the documents (default: deal them out in order of id)")
    add("--also", nargs="+", default=(), metavar="DATA", help="more training data for every fold; it is not scored")
    add("--output", type=Path, metavar="FILE", help="a new file for the held-out predictions, as PubTator")
    for action in (score, crossval):
        parsers[action].add_argument("--json", action="store_true", help="print JSON, with scores from 0 to 1")


def _add_training_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", metavar="DATA", help="PubTator files")
    add("--method", choices=["ranker", "crf", "bert"], default="ranker", help="ours, or the paper's (default: ranker)")
    add("--language", choices=["it", "es", "eu"], default="it", help="default: it")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--light", action="store_true", help="ranker: no encoder, so no download")
    add("--encoder", metavar="MODEL", help="ranker, bert: a Hub id or a folder (default: FacebookAI/xlm-roberta-base)")
    add("--epochs", type=positive, metavar="N", help="ranker, bert: of fine-tuning, or of the linear head")
    add("--adaptation-text", nargs="+", metavar="INPUT", help="bert: unlabelled text to adapt to, beside DATA's")
    add("--adaptation-epochs", type=int, metavar="N", help="bert: 0 skips the adaptation (default: 3)")
    add("--spacy", metavar="MODEL", help="crf: a spaCy package or folder, for lemmas and parts of speech")
    add("--simplemma", action="store_true", help="crf: lemmas from simplemma")
    add("--nomenclature", metavar="CSV", help="crf: Lombardy's table of procedures")
    add("--umls", metavar="DIR", help="crf: a folder with MRCONSO.RRF and MRSTY.RRF")
    add_device_options(parser, None, "of training's products (default: auto, which is bfloat16 where that is faster)")


def run(args: argparse.Namespace) -> int:
    logger, handler = logging.getLogger("cxrmate.labs"), logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        return args.action(args)
    finally:
        logger.removeHandler(handler)


def extract(args: argparse.Namespace) -> int:
    """Write each document's exams and results to standard output."""
    from cxrmate import labs

    errors = []

    def report(error: Exception) -> None:
        errors.append(error)
        print(printable(f"cxrmate: error: {error}"), file=sys.stderr)

    model = labs.load(args.model, args.device, args.dtype, args.spacy)
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    labs.write(labs.extract(args.inputs, model, report), sys.stdout, args.format)
    return 1 if errors else 0


def train(args: argparse.Namespace) -> int:
    """Train a model on labelled documents."""
    from cxrmate import labs

    with new_folder(args.output) as draft:  # so that a bad output is refused before the work
        model = labs.train(args.data, **_settings(args))
        model.save(draft)
    print(printable(f"{args.output}: {json.dumps(model.description)}"))
    return 0


def score(args: argparse.Namespace) -> int:
    """Give the exact-pair precision, recall and F1 of predictions."""
    from cxrmate import labs

    return _print(labs.score(args.gold, args.predicted), args)


def crossval(args: argparse.Namespace) -> int:
    """Score a method by cross-validation over documents."""
    from cxrmate import labs

    if args.output and (args.output.exists() or not args.output.parent.is_dir()):
        raise ValueError(f"{args.output}: the output must be a new file in a folder that exists")
    gold = labs.read(args.data)
    predicted = labs.held_out_predictions(gold, args.folds, args.fold_seed, args.also, **_settings(args))
    _print(labs.score(gold, predicted), args)
    if args.output:
        with args.output.open("x", encoding="utf-8", newline="") as file:
            labs.write(predicted, file, "pubtator")
    return 0


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    from cxrmate.labs.settings import Settings

    return {field.name: getattr(args, field.name) for field in fields(Settings)}


def _print(result: Any, args: argparse.Namespace) -> int:
    print(json.dumps(asdict(result)) if args.json else result)
    return 0
