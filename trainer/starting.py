"""The model that a run starts from."""

import json
import logging
from pathlib import Path
from typing import Any

from transformers import set_seed

from cxrmate.data.vocabulary import complete_vocabulary, train_vocabulary, wrap_tokenizer
from cxrmate.hub.building import build
from cxrmate.hub.loading import load
from cxrmate.hub.locating import DEFAULT_MODEL, locate, read_json
from cxrmate.hub.warm_start import warm_start

from .arguments import ReportArguments, SFTArguments
from .studies import texts

logger = logging.getLogger(__name__)


def starting_model(args: ReportArguments, checkpoint: Path | None, train: Any, validation: Any) -> tuple[Any, Any]:
    """A vocabulary that cannot spell the reports, as the published one cannot spell "<5 mm", is extended."""
    set_seed(args.seed)
    if isinstance(args, SFTArguments) and not (checkpoint or args.model):
        model, processor = _new_model(args, train)
    else:
        model, processor = load(checkpoint or args.model or DEFAULT_MODEL, "cpu")
    try:
        processor.encode_text("".join(set().union(*texts(train), *texts(validation or train))))
    except ValueError:
        logger.info("added %d missing bytes to the vocabulary", complete_vocabulary(model, processor))
    return model, processor


def _new_model(args: SFTArguments, train: Any) -> tuple[Any, Any]:
    if args.tokenizer:
        tokenizer = wrap_tokenizer(read_json(locate(args.tokenizer, ["tokenizer.json"]) / "tokenizer.json"))
    else:
        tokenizer = train_vocabulary(texts(train), args.vocab_size)
    settings = json.loads(args.architecture) if isinstance(args.architecture, str) else args.architecture or {}
    if args.encoder_weights:
        return warm_start(tokenizer, args.encoder_weights, **settings)
    return build(tokenizer, **settings)
