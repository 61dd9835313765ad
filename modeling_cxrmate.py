"""CXRMate-RRG24 (Nicolson et al., 2024): a study's image tokens prompt a Llama decoder.

A sequence is image placeholders, [BOS], findings, [SEP], impression, [EOS]. Source types, positions and the mask all
follow from the ids, so no caller passes them.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import LlamaModel, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutputWithPast, CausalLMOutputWithPast

from cxrmate.configuration_cxrmate import CXRMateConfig
from cxrmate.decoding.grammar import FINDINGS_SOURCE, IMAGE_SOURCE, IMPRESSION_SOURCE
from cxrmate.decoding.packing import Linear
from cxrmate.encoders.encoder import CXRMateEncoder
from cxrmate.generation_cxrmate import CXRMateGenerationMixin, paper_generation_config

IGNORED_LABEL = -100


class CXRMatePreTrainedModel(PreTrainedModel):
    config: CXRMateConfig
    config_class = CXRMateConfig
    base_model_prefix = "model"
    input_modalities = ("image", "text")
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = True
    _no_split_modules = ["CXRMateEncoder", "LlamaDecoderLayer"]
    _supports_sdpa = True  # flash attention cannot take the mixed mask


class CXRMateModel(CXRMatePreTrainedModel):
    """Everything but the output head."""

    def __init__(self, config: CXRMateConfig) -> None:
        super().__init__(config)
        self.encoder = CXRMateEncoder(config)
        self.source_embeddings = nn.Embedding(3, config.text_config.hidden_size)
        self.language_model = LlamaModel._from_config(config.text_config)
        self.post_init()

    def embed_images(self, input_ids: Tensor, pixel_values: Tensor | None) -> Tensor:
        """(batch, length, hidden): each image token's embedding at its placeholder, and zeros elsewhere.

        `pixel_values` is the flat stack of all studies' images, in order. Laid out by row, they can be repeated for
        beams and samples like any other input.
        """
        is_image = input_ids == self.config.image_token_id
        if pixel_values is None or not is_image.any(1).all():
            raise ValueError(
                "every study needs pixel_values and image placeholders; make the inputs with the processor"
            )
        slots = int(is_image.sum())
        features = self.encoder(pixel_values)
        if features.shape[:2].numel() != slots:
            raise ValueError(
                f"{len(features)} images of {features.shape[1]} tokens do not fill {slots} placeholders; "
                "use the processor that was saved with this model"
            )
        return features.new_zeros(*input_ids.shape, features.shape[-1]).masked_scatter(is_image[..., None], features)

    def embed(self, input_ids: Tensor, image_embeds: Tensor | None) -> Tensor:
        """The decoder's input: token or image embeddings, plus their source type's."""
        is_image, is_sep = input_ids == self.config.image_token_id, input_ids == self.config.sep_token_id
        sources = torch.where(is_sep.cumsum(1) > is_sep, IMPRESSION_SOURCE, FINDINGS_SOURCE)
        embeds = self.language_model.embed_tokens(input_ids)
        if image_embeds is not None:
            image_embeds = F.pad(image_embeds, (0, 0, 0, input_ids.shape[1] - image_embeds.shape[1]))
            embeds = torch.where(is_image[..., None], image_embeds.to(embeds.dtype), embeds)
        return embeds + self.source_embeddings(sources.masked_fill(is_image, IMAGE_SOURCE))

    def positions(self, input_ids: Tensor, real: Tensor) -> Tensor:
        if self.config.image_positions == "sequential":
            return real.cumsum(1)
        return 1 + (real & (input_ids != self.config.image_token_id)).cumsum(1)

    def mixed_mask(self, input_ids: Tensor, real: Tensor, start: int = 0) -> Tensor:
        """(batch, 1, queries from `start`, keys): all tokens see the images, and text sees earlier text.

        It is additive, since eager attention misreads a boolean mask.
        """
        index = torch.arange(input_ids.shape[1], device=input_ids.device)
        seen = (input_ids == self.config.image_token_id)[:, None] | (index <= index[start:, None])
        dtype = self.source_embeddings.weight.dtype
        hidden = ~(seen & real[:, None])[:, None]
        return torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, torch.finfo(dtype).min)

    def real_tokens(self, input_ids: Tensor, attention_mask: Tensor | None) -> Tensor:
        return input_ids != self.config.pad_token_id if attention_mask is None else attention_mask.bool()

    def forward(
        self,
        input_ids: Tensor,
        pixel_values: Tensor | None = None,
        attention_mask: Tensor | None = None,
        image_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> BaseModelOutputWithPast:
        """`image_embeds`, from `embed_images`, can replace `pixel_values`. Other arguments go to the Llama decoder.

        With a cache, `input_ids` is still the whole sequence, and only the tokens that the cache lacks are computed.
        """
        cache = kwargs.get("cache", kwargs.get("past_key_values"))  # transformers renamed it
        start = 0 if cache is None else int(cache.get_seq_length())
        if input_ids.shape[1] <= start:
            raise ValueError(f"the cache holds {start} tokens; pass the whole sequence, those and the new ones")
        if image_embeds is None and start == 0:
            image_embeds = self.embed_images(input_ids, pixel_values)
        real = self.real_tokens(input_ids, attention_mask)
        mask = self.mixed_mask(input_ids, real, start)
        if cache is not None:  # a static cache has more keys than tokens
            spare = cache.get_mask_sizes(mask.shape[2], 0)[0] - mask.shape[3]
            mask = F.pad(mask, (0, spare), value=torch.finfo(mask.dtype).min)
        return self.language_model(
            inputs_embeds=self.embed(input_ids, image_embeds)[:, start:],
            position_ids=self.positions(input_ids, real)[:, start:],
            attention_mask=mask,
            **{**kwargs, "return_dict": True},
        )


class CXRMateForConditionalGeneration(CXRMatePreTrainedModel, CXRMateGenerationMixin):
    """Writes a radiology report from a study's chest X-rays. Its inputs come from `CXRMateProcessor`."""

    def __init__(self, config: CXRMateConfig) -> None:
        super().__init__(config)
        self.model = CXRMateModel(config)
        self.lm_head = nn.Linear(config.text_config.hidden_size, config.text_config.vocab_size, bias=False)
        self.generation_config = paper_generation_config(config)
        self.post_init()
        for module in self.modules():
            if type(module) is nn.Linear:
                module.__class__ = Linear

    def get_input_embeddings(self) -> nn.Module:
        return self.model.language_model.embed_tokens

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.model.language_model.embed_tokens = value

    def forward(
        self,
        input_ids: Tensor,
        pixel_values: Tensor | None = None,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        image_embeds: Tensor | None = None,
        logits_to_keep: int | Tensor = 0,
        num_items_in_batch: Tensor | int | None = None,
        findings_only: Tensor | None = None,
        **kwargs: Any,
    ) -> CausalLMOutputWithPast:
        """The loss is the mean over labelled tokens, or their sum over `num_items_in_batch`.

        In training mode with labels, logits are computed only where there is a label, and none are returned.
        `logits_to_keep` is a number of last positions, or a boolean (batch, length) mask, which gives flat logits.
        `findings_only`, which the processor may add for `generate`, changes nothing here.
        """
        if labels is not None:
            kwargs.setdefault("use_cache", False)
        outputs = dict(self.model(input_ids, pixel_values, attention_mask, image_embeds, **kwargs))
        hidden = outputs.pop("last_hidden_state")
        loss = logits = None
        if labels is not None:
            labelled = labels[:, 1:] != IGNORED_LABEL
            predictions = self.lm_head(hidden[:, :-1][labelled]).float()
            loss = F.cross_entropy(predictions, labels[:, 1:][labelled], reduction="sum")
            loss = loss / (labelled.sum() if num_items_in_batch is None else num_items_in_batch)
        if labels is None or not self.training:
            logits = self.lm_head(
                hidden[logits_to_keep] if isinstance(logits_to_keep, Tensor) else hidden[:, -logits_to_keep:]
            )
        return CausalLMOutputWithPast(loss=loss, logits=logits, **outputs)
