"""The model that a run starts from."""

import json
import logging
from pathlib import Path
from typing import Any

from transformers import set_seed

from cxrmate.configuration_cxrmate import CONTEXTS
from cxrmate.data.vocabulary import complete_vocabulary, train_vocabulary, wrap_tokenizer
from cxrmate.hub.building import build, extend
from cxrmate.hub.loading import load
from cxrmate.hub.locating import locate, read_json
from cxrmate.hub.warm_start import warm_start

from .arguments import ReportArguments, SFTArguments
from .studies import Data

logger = logging.getLogger(__name__)


def starting_model(args: ReportArguments, checkpoint: Path | None, data: Data) -> tuple[Any, Any]:
    """A vocabulary that cannot spell the reports, as the published one cannot spell "<5 mm", is extended."""
    set_seed(args.seed)
    if isinstance(args, SFTArguments) and not (checkpoint or args.model):
        model, processor = _new_model(args, data)
    else:
        model, processor = load(checkpoint or str(args.model), "cpu")
        if isinstance(args, SFTArguments) and args.architecture and not checkpoint:
            model, processor = extend(model, processor, **_architecture(args))
    for name in CONTEXTS:
        if name not in model.config.context and any(getattr(study, name) for study in data.train):
            logger.info("the data has the column %s, which this model does not read", name)
    letters = "".join(set().union(*data.texts(data.train + data.validation)))
    if (model.config.context or not _spells(processor, letters)) and (added := complete_vocabulary(model, processor)):
        logger.info("added %d missing bytes to the vocabulary", added)
    return model, processor


def _spells(processor: Any, text: str) -> bool:
    try:
        processor.encode_text(text)
    except ValueError:
        return False
    return True


def _architecture(args: SFTArguments) -> dict[str, Any]:
    try:
        settings = json.loads(args.architecture) if isinstance(args.architecture, str) else args.architecture or {}
    except ValueError as error:
        raise ValueError(f"--architecture is not JSON ({error})") from None
    if not isinstance(settings, dict):
        raise ValueError("--architecture must map CXRMateConfig's arguments to values")
    return settings


def _new_model(args: SFTArguments, data: Data) -> tuple[Any, Any]:
    settings = _architecture(args)
    if args.tokenizer:
        tokenizer = wrap_tokenizer(read_json(locate(args.tokenizer, ["tokenizer.json"]) / "tokenizer.json"))
    else:
        indications = [s.indication for s in data.train if s.indication and "indication" in settings.get("context", ())]
        tokenizer = train_vocabulary([*data.texts(data.train), *indications], args.vocab_size)
    if args.encoder_weights:
        return warm_start(tokenizer, args.encoder_weights, **settings)
    return build(tokenizer, **settings)
