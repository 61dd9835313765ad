"""The model that a run starts from."""

import json
import logging
from pathlib import Path
from typing import Any

from transformers import set_seed

from cxrmate.configuration_cxrmate import CONTEXTS
from cxrmate.data.vocabulary import complete_vocabulary, train_vocabulary, wrap_tokenizer
from cxrmate.hub.adapters import base_of, is_adapter
from cxrmate.hub.building import build, extend
from cxrmate.hub.language_model import LanguageModel
from cxrmate.hub.loading import load
from cxrmate.hub.locating import locate, read_json
from cxrmate.hub.warm_start import warm_start

from .arguments import ReportArguments, SFTArguments
from .studies import Data

logger = logging.getLogger(__name__)


def starting_model(args: ReportArguments, checkpoint: Path | None, data: Data) -> tuple[Any, Any]:
    """A vocabulary that cannot spell the reports, as the published one cannot spell "<5 mm", is extended.

    For a LoRA checkpoint, it is the model without the adapter.
    """
    set_seed(args.seed)
    if checkpoint and is_adapter(checkpoint) != args.use_peft:
        raise ValueError(f"{checkpoint} was trained {'without' if args.use_peft else 'with'} --use_peft; keep to that")
    if checkpoint and args.use_peft:
        return load(base_of(checkpoint), "cpu")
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
    if unspelt := [letter for letter in sorted(letters) if not _spells(processor, letter)]:
        raise ValueError(f"the decoder's tokenizer cannot spell {' '.join(map(repr, unspelt))}, which the reports hold")
    if processor.max_images < 1:
        raise ValueError(
            f"an image's {processor.tokens_per_image} tokens and a report do not fit the decoder's "
            f"{processor.max_length}; set vision_config.pooled_grid in --architecture"
        )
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
    decoder = LanguageModel(args.decoder_weights) if args.decoder_weights else None
    if decoder:
        tokenizer, settings = decoder.tokenizer, decoder.settings(settings)
    elif args.tokenizer:
        tokenizer = wrap_tokenizer(read_json(locate(args.tokenizer, ["tokenizer.json"]) / "tokenizer.json"))
    else:
        indications = [s.indication for s in data.train if s.indication and "indication" in settings.get("context", ())]
        tokenizer = train_vocabulary([*data.texts(data.train), *indications], args.vocab_size)
    if args.encoder_weights:
        model, processor = warm_start(tokenizer, args.encoder_weights, **settings)
    else:
        model, processor = build(tokenizer, **settings)
    if decoder:
        decoder.install(model, processor)
    return model, processor
