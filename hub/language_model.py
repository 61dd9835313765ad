"""A pretrained causal language model as a new model's decoder."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from cxrmate.data.vocabulary import marker_settings, with_markers
from cxrmate.files.libraries import quiet

from .locating import PRETRAINED_FILES, locate
from .weights import first_line, load_pretrained

PROBE = "The heart is normal in size, and the lungs are clear."
PROBE_TOKENS = 12
TOLERANCE = 1e-3  # as a share of the largest value; rounding in float32 is far less


class LanguageModel:
    """The model at `source`, a Hub id or a folder. Build with its `tokenizer` and `settings`, and then `install` it."""

    def __init__(self, source: str) -> None:
        self.source, folder = source, locate(source, PRETRAINED_FILES)
        self.network = load_pretrained(AutoModelForCausalLM, folder, source, "a causal language model")
        try:
            with quiet():
                self.own_tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise ValueError(f"{source}: its tokenizer cannot be loaded ({first_line(error)})") from None
        self.rows = self.network.get_input_embeddings().num_embeddings
        self.tokenizer = with_markers(self.own_tokenizer, self.rows)
        self.text_ids = self.tokenizer(PROBE, add_special_tokens=False)["input_ids"][:PROBE_TOKENS]
        if not set(self.text_ids) - {self.tokenizer.unk_token_id}:
            raise ValueError(f"{source}: it has no tokenizer that spells text")

    def settings(self, given: dict[str, Any]) -> dict[str, Any]:
        """CXRMateConfig's arguments, from the caller's."""
        if "text_config" in given:
            raise ValueError(f"{self.source} gives the decoder's shape, so leave text_config out of the architecture")
        text = deepcopy(self.network.config.get_text_config())
        if not hasattr(text, "max_position_embeddings"):
            raise self._refusal("it takes no positions, which the prompt's images need")
        text.update({name: getattr(self.tokenizer, name) for name in ("bos_token_id", "eos_token_id", "pad_token_id")})
        text.vocab_size = len(self.tokenizer)
        try:
            with torch.device("meta"):
                AutoModel.from_config(text)
        except (AssertionError, IndexError, ValueError) as error:
            raise self._refusal(f"it cannot be built with our markers ({first_line(error)})") from None
        head = self.network.get_output_embeddings()
        return {
            "image_positions": "sequential",  # a language model has never seen two tokens in one place
            **given,
            "text_config": text,
            "tie_word_embeddings": head.weight is self.network.get_input_embeddings().weight,
            "head_bias": head.bias is not None,
            **marker_settings(self.tokenizer),
        }

    @torch.no_grad()
    def install(self, model: Any, processor: Any) -> None:
        """Gives `model` these weights. ValueError, with the cause, unless it then computes what the source does."""
        text = torch.tensor([self.text_ids])
        expected = self.network(input_ids=text).logits
        self._add_marker_rows()
        decoder = getattr(self.network.base_model, "language_model", self.network.base_model)
        model.model.source_embeddings.weight.zero_()
        try:
            model.model.language_model.load_state_dict(decoder.state_dict())
            model.lm_head.load_state_dict(self.network.get_output_embeddings().state_dict())
            fault = _fault_on_text(model, text, expected) or _fault_with_a_prompt(model, self.text_ids)
        except (AssertionError, IndexError, RuntimeError, TypeError, ValueError) as error:
            fault = f"it does not take our embeddings, mask and cache ({first_line(error)})"
        if fault:
            raise self._refusal(fault)
        processor.max_length -= 1  # positions count from 1 here, and a learnt table has no row past its last

    def _add_marker_rows(self) -> None:
        """A new row is the mean of the old. Markers that open and close text start as the source's own."""
        with quiet():
            self.network.resize_token_embeddings(len(self.tokenizer), mean_resizing=False)
        ours, theirs = self.tokenizer, self.own_tokenizer
        models = {
            ours.bos_token_id: theirs.bos_token_id,
            ours.sep_token_id: theirs.eos_token_id,
            ours.eos_token_id: theirs.eos_token_id,
        }
        for layer in (self.network.get_input_embeddings(), self.network.get_output_embeddings()):
            for table in layer.parameters():
                table[self.rows :] = table[: self.rows].mean(0)
                for marker, token in models.items():
                    if marker >= self.rows and token is not None:
                        table[marker] = table[token]

    def _refusal(self, cause: str) -> ValueError:
        return ValueError(f"{self.source}, a {self.network.config.model_type} model, cannot be the decoder: {cause}")


def _fault_on_text(model: Any, text: Tensor, expected: Tensor) -> str | None:
    if not _agree(model(text).logits[..., : expected.shape[-1]], expected):
        return "its logits on text are not those of its last layer and its head under a causal mask"
    return None


def _fault_with_a_prompt(model: Any, text: list[int]) -> str | None:
    """Two words' embeddings stand in for an image's."""
    config, body = model.config, model.model
    ids = torch.tensor([[config.image_token_id] * 2 + [config.bos_token_id, *text]])
    image = model.get_input_embeddings()(torch.tensor([[text[0], text[-1]]]))
    whole = body(ids, image_embeds=image).last_hidden_state

    with_another_end = body(ids, image_embeds=image[:, [0, 0]]).last_hidden_state
    if torch.equal(whole[:, 0], with_another_end[:, 0]):
        return "it keeps its own causal mask, so the prompt's tokens cannot see each other"
    padded = torch.cat([torch.tensor([[config.pad_token_id] * 2]), ids], 1)
    if not _agree(body(padded, image_embeds=image.repeat(1, 2, 1)).last_hidden_state[:, 2:], whole):
        return "padding changes its output, so a report would depend on its batch"
    greedy = {"num_beams": 1, "max_new_tokens": 2, "output_logits": True, "return_dict_in_generate": True}
    written = model.generate(ids, image_embeds=image, **greedy)
    if not _agree(written.logits[-1], model(written.sequences[:, :-1], image_embeds=image).logits[:, -1]):
        return "its cache changes its output"
    return None


def _agree(ours: Tensor, theirs: Tensor) -> bool:
    return bool((ours - theirs).abs().max() <= TOLERANCE * theirs.abs().max())
