"""Byte-level BPE vocabularies that give back any text exactly."""

import json
from collections.abc import Iterable
from typing import Any

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

# In the published vocabulary's order, so that the ids mean the same in every model. [PMT] is the image placeholder.
SPECIAL_TOKENS = [
    *("[UNK]", "[BOS]", "[EOS]", "[SEP]", "[PAD]", "[MASK]"),
    *("[NF]", "[NI]", "[PMT]", "[PMT-SEP]", "[NPF]", "[NPI]"),
]


def train_vocabulary(texts: Iterable[str], size: int = 30000) -> PreTrainedTokenizerFast:
    """A tokenizer of at most `size` entries, and at least the special tokens and the 256 bytes."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=2,
        special_tokens=SPECIAL_TOKENS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return wrap_tokenizer(json.loads(tokenizer.to_str()))


def wrap_tokenizer(description: dict[str, Any]) -> PreTrainedTokenizerFast:
    """From the content of a tokenizer.json. Text that it cannot spell becomes [UNK] rather than vanishing."""
    vocabulary = description["model"]["vocab"]
    if [vocabulary.get(token) for token in SPECIAL_TOKENS] != list(range(len(SPECIAL_TOKENS))):
        raise ValueError(f"the vocabulary does not begin with {' '.join(SPECIAL_TOKENS)}")
    description = {**description, "model": {**description["model"], "unk_token": "[UNK]"}}
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(json.dumps(description)),
        **{f"{name}_token": f"[{name.upper()}]" for name in ("unk", "bos", "eos", "sep", "pad", "mask")},
        clean_up_tokenization_spaces=False,
        split_special_tokens=True,
        padding_side="left",
    )


def blank_token_ids(tokenizer: PreTrainedTokenizerFast) -> list[int]:
    texts = tokenizer.backend_tokenizer.decode_batch([[index] for index in range(len(tokenizer))], False)
    return [index for index, text in enumerate(texts) if not text.strip()]


def complete_vocabulary(model: Any, processor: Any) -> int:
    """Appends the bytes that a model's vocabulary lacks, so that it can learn any text. Gives how many there were.

    Existing ids keep their meaning, and text that could be spelled keeps its ids.
    """
    description = json.loads(processor.tokenizer.backend_tokenizer.to_str())
    vocabulary = description["model"]["vocab"]
    missing = sorted(set(pre_tokenizers.ByteLevel.alphabet()) - set(vocabulary))
    if missing:
        vocabulary.update({byte: index for index, byte in enumerate(missing, len(vocabulary))})
        processor.tokenizer = wrap_tokenizer(description)
        model.resize_token_embeddings(len(vocabulary))
        model.config.blank_token_ids = blank_token_ids(processor.tokenizer)
    return len(missing)
