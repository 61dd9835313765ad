"""Byte-level BPE vocabularies that give back any text exactly, and other models' with our markers added."""

import json
import math
from collections.abc import Iterable
from typing import Any

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

# In the published vocabulary's order, so that the ids mean the same in every model. [PMT] is the image placeholder.
SPECIAL_TOKENS = [
    *("[UNK]", "[BOS]", "[EOS]", "[SEP]", "[PAD]", "[MASK]"),
    *("[NF]", "[NI]", "[PMT]", "[PMT-SEP]", "[NPF]", "[NPI]"),
]
MARKER_SETTINGS = {
    "[BOS]": "bos_token_id",
    "[EOS]": "eos_token_id",
    "[SEP]": "sep_token_id",
    "[PAD]": "pad_token_id",
    "[MASK]": "finding_token_id",
    "[NF]": "no_findings_token_id",
    "[NI]": "no_impression_token_id",
    "[PMT]": "image_token_id",
    "[PMT-SEP]": "indication_token_id",
    "[NPF]": "prior_report_token_id",
    "[NPI]": "prior_image_token_id",
}
ROW_MULTIPLE = 16  # of a vocabulary's size, at which products and the search for the best tokens are fastest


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
    return _wrapped(Tokenizer.from_str(json.dumps(description)), "[UNK]")


def with_markers(source: Any, rows: int) -> PreTrainedTokenizerFast:
    """A language model's own tokenizer, with our markers after the `rows` of its embeddings.

    A row that has no token gets a special one, so that it is never written.
    """
    tokenizer = Tokenizer.from_str(source.backend_tokenizer.to_str())

    def fill_up_to(size: int) -> None:
        tokenizer.add_special_tokens([f"[UNUSED-{row}]" for row in range(tokenizer.get_vocab_size(), size)])

    tokenizer.add_special_tokens(source.all_special_tokens)
    fill_up_to(rows)
    tokenizer.add_special_tokens(list(MARKER_SETTINGS))
    fill_up_to(math.ceil(tokenizer.get_vocab_size() / ROW_MULTIPLE) * ROW_MULTIPLE)
    return _wrapped(tokenizer, source.unk_token)


def marker_settings(tokenizer: PreTrainedTokenizerFast) -> dict[str, Any]:
    """CXRMateConfig's special ids for a tokenizer from `with_markers`."""
    special = sorted(index for index, token in tokenizer.added_tokens_decoder.items() if token.special)
    markers = {setting: tokenizer.convert_tokens_to_ids(marker) for marker, setting in MARKER_SETTINGS.items()}
    return {**markers, "num_special_tokens": 0, "special_token_ids": special}


def _wrapped(tokenizer: Tokenizer, unk_token: str | None) -> PreTrainedTokenizerFast:
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        unk_token=unk_token,
        **{f"{name}_token": f"[{name.upper()}]" for name in ("bos", "eos", "sep", "pad", "mask")},
        clean_up_tokenization_spaces=False,
        split_special_tokens=True,
        padding_side="left",
    )


def blank_token_ids(tokenizer: PreTrainedTokenizerFast) -> list[int]:
    texts = tokenizer.backend_tokenizer.decode_batch([[index] for index in range(len(tokenizer))], False)
    return [index for index, text in enumerate(texts) if not text.strip()]


def complete_vocabulary(model: Any, processor: Any) -> int:
    """Appends the bytes that a model's vocabulary lacks, so that it can learn any text. Gives how many there were.

    Existing ids keep their meaning, and text that could be spelled keeps its ids. A pretrained language model's
    vocabulary is left as it is.
    """
    if not model.config.num_special_tokens:
        return 0
    description = json.loads(processor.tokenizer.backend_tokenizer.to_str())
    vocabulary = description["model"]["vocab"]
    missing = sorted(set(pre_tokenizers.ByteLevel.alphabet()) - set(vocabulary))
    if missing:
        vocabulary.update({byte: index for index, byte in enumerate(missing, len(vocabulary))})
        processor.tokenizer = wrap_tokenizer(description)
        model.resize_token_embeddings(len(vocabulary))
        model.config.blank_token_ids = blank_token_ids(processor.tokenizer)
    return len(missing)
