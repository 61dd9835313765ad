"""CXRMate-RRG24 (Nicolson et al., 2024): a study's image tokens prompt a Llama decoder.

A sequence is the prompt, [BOS], findings, [SEP], impression, [EOS]. Source types, positions and the mask all follow
from the ids (see decoding/segments.py), so no caller passes them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutputWithPast, BaseModelOutputWithPooling, CausalLMOutputWithPast
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from cxrmate.configuration_cxrmate import IGNORED_LABEL, UNKNOWN, CXRMateConfig
from cxrmate.decoding.kernels import fast_products
from cxrmate.decoding.segments import (
    PAPER_SOURCES,
    Source,
    is_picture,
    is_placeholder,
    mixed_mask,
    positions_of,
    sources_of,
)
from cxrmate.encoders.encoder import CXRMateEncoder
from cxrmate.encoders.finding_head import study_logits, summed_finding_loss
from cxrmate.generation_cxrmate import CXRMateGenerationMixin, paper_generation_config

# Trainer shifts the labels for label smoothing only for the classes named here.
MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.setdefault("cxrmate", "CXRMateForConditionalGeneration")


class Seen(NamedTuple):
    """What the encoder makes of a batch. Without a finding head, the last three are None."""

    embeds: Tensor  # (batch, length, hidden): each placeholder's embedding, and zeros elsewhere
    finding_logits: Tensor | None = None  # (batch, findings), before calibration
    probabilities: Tensor | None = None
    prompted: Tensor | None = None  # which findings the prompt gives as present


@dataclass
class CXRMateModelOutput(BaseModelOutputWithPast):
    finding_logits: Tensor | None = None


@dataclass
class CXRMateOutput(CausalLMOutputWithPast):
    finding_logits: Tensor | None = None


class CXRMatePreTrainedModel(PreTrainedModel):
    config: CXRMateConfig
    config_class = CXRMateConfig
    base_model_prefix = "model"
    input_modalities = ("image", "text")
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = True
    _no_split_modules = ["CXRMateEncoder"]  # transformers adds the decoder's layers
    _supports_sdpa = True  # flash attention cannot take the mixed mask

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        """Hub kernels are used only if asked for. By default, newer releases of transformers download some as soon as
        a model runs on a GPU, and layers that they replace cannot be packed for the fast decoder."""
        if "kernel_config" not in kwargs:
            kwargs.setdefault("use_kernels", False)
        return super().from_pretrained(*args, **kwargs)


class CXRMateModel(CXRMatePreTrainedModel):
    """Everything but the output head."""

    def __init__(self, config: CXRMateConfig) -> None:
        super().__init__(config)
        hidden, findings = config.text_config.hidden_size, len(config.finding_labels)
        self.encoder = CXRMateEncoder(config)
        self.source_embeddings = nn.Embedding(len(Source if findings or config.context else PAPER_SOURCES), hidden)
        self.finding_embeddings: Any = nn.Embedding(2 * findings, hidden) if findings else None  # absent, present
        self.language_model = AutoModel.from_config(config.text_config)
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        return self.language_model.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.language_model.set_input_embeddings(value)

    def see(
        self,
        input_ids: Tensor,
        pixel_values: Tensor | None,
        finding_states: Tensor | None = None,
        sensitivity: float | Sequence[float | None] | None = None,
    ) -> Seen:
        """Encodes `pixel_values`, the flat stack of all studies' images, and lays the result out by row.

        By row, it can be repeated for beams and samples like any other input. The prompt's findings are
        `finding_states` where those are known, and else the head's, at any `sensitivity`: one, or each study's.
        """
        sources, head = sources_of(input_ids, self.config), self.encoder.finding_head
        if pixel_values is None or not (sources == Source.IMAGE).any(1).all():
            raise ValueError(
                "every study needs pixel_values and image placeholders; make the inputs with the processor"
            )
        if head is None and (finding_states is not None or sensitivity is not None):
            raise ValueError("this model has no finding head, so it takes neither findings nor a sensitivity")
        with fast_products(self):
            features, maps = self.encoder(pixel_values)
        sources = sources.to(features.device)
        pictures, (images, tokens, hidden) = is_picture(sources), features.shape
        if images * tokens != (slots := int(pictures.sum())):
            raise ValueError(
                f"{images} images of {tokens} tokens do not fill {slots} placeholders; "
                "use the processor that was saved with this model"
            )
        embeds = features.new_zeros(*input_ids.shape, hidden).masked_scatter(pictures[..., None], features)
        if head is None:
            return Seen(embeds)

        is_current = sources[pictures][::tokens] == Source.IMAGE  # a prior's findings are not this study's
        study_of_image = pictures.nonzero()[::tokens, 0]
        logits = study_logits(maps[is_current], study_of_image[is_current], len(input_ids))
        if isinstance(sensitivity, Sequence):
            prompted = torch.stack([head.present(*study) for study in zip(logits.detach(), sensitivity, strict=True)])
        else:
            prompted = head.present(logits.detach(), sensitivity)
        if finding_states is not None:
            finding_states = finding_states.to(prompted.device)
            prompted = torch.where(finding_states == UNKNOWN, prompted, finding_states == 1)
        findings = self.finding_embeddings(2 * torch.arange(logits.shape[1], device=logits.device) + prompted)
        embeds = embeds.masked_scatter((sources == Source.FINDING_SLOT)[..., None], findings.to(embeds.dtype))
        return Seen(embeds, logits, head.probabilities(logits.detach()), prompted)

    def embed_images(self, input_ids: Tensor, pixel_values: Tensor | None, *args: Any, **kwargs: Any) -> Tensor:
        """The `image_embeds` that `forward` and `generate` take. The arguments are those of `see`."""
        return self.see(input_ids, pixel_values, *args, **kwargs).embeds

    def embed(self, input_ids: Tensor, image_embeds: Tensor | None, token_embeds: Tensor | None = None) -> Tensor:
        """The decoder's input: token or image embeddings, plus their source type's."""
        sources = sources_of(input_ids, self.config)
        embeds = self.get_input_embeddings()(input_ids) if token_embeds is None else token_embeds
        if image_embeds is not None:
            image_embeds = F.pad(image_embeds, (0, 0, 0, input_ids.shape[1] - image_embeds.shape[1]))
            embeds = torch.where(is_placeholder(sources)[..., None], image_embeds.to(embeds), embeds)
        return embeds + self.source_embeddings(sources)

    def real_tokens(self, input_ids: Tensor, attention_mask: Tensor | None) -> Tensor:
        return input_ids != self.config.pad_token_id if attention_mask is None else attention_mask.bool()

    def forward(
        self,
        input_ids: Tensor,
        pixel_values: Tensor | None = None,
        attention_mask: Tensor | None = None,
        image_embeds: Tensor | None = None,
        finding_states: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> CXRMateModelOutput:
        """`image_embeds`, from `embed_images`, can replace `pixel_values`. Other arguments go to the decoder.

        With a cache, `input_ids` is still the whole sequence, and only the tokens that the cache lacks are computed.
        `inputs_embeds` replaces the text's embeddings, and not the ids.
        """
        if input_ids is None:
            raise ValueError("the model needs input_ids, even beside inputs_embeds: its mask follows from them")
        cache = kwargs.get("cache", kwargs.get("past_key_values"))  # transformers renamed it
        start = 0 if cache is None else int(cache.get_seq_length())
        if input_ids.shape[1] <= start:
            raise ValueError(f"the cache holds {start} tokens; pass the whole sequence, those and the new ones")
        sources, real = sources_of(input_ids, self.config), self.real_tokens(input_ids, attention_mask)
        finding_logits = None
        if image_embeds is None and start == 0 and (pixel_values is not None or is_placeholder(sources).any()):
            image_embeds, finding_logits, *_ = self.see(input_ids, pixel_values, finding_states)
        embeds = self.embed(input_ids, image_embeds, inputs_embeds)[:, start:]
        mask = mixed_mask(sources, real, embeds.dtype, start)
        if cache is not None:  # a static cache has more keys than tokens
            spare = cache.get_mask_sizes(mask.shape[2], 0)[0] - mask.shape[3]
            mask = F.pad(mask, (0, spare), value=torch.finfo(mask.dtype).min)
        with fast_products(self):
            outputs = self.language_model(
                inputs_embeds=embeds,
                position_ids=positions_of(sources, real, self.config)[:, start:],
                attention_mask=mask,
                **{**kwargs, "return_dict": True},
            )
        kept = {name: value for name, value in outputs.items() if name in CXRMateModelOutput.__dataclass_fields__}
        return CXRMateModelOutput(**kept, finding_logits=finding_logits)


class CXRMateForConditionalGeneration(CXRMatePreTrainedModel, CXRMateGenerationMixin):
    """Writes a radiology report from a study's chest X-rays. Its inputs come from `CXRMateProcessor`."""

    def __init__(self, config: CXRMateConfig) -> None:
        super().__init__(config)
        self.model = CXRMateModel(config)
        self.lm_head = nn.Linear(config.text_config.hidden_size, config.text_config.vocab_size, config.head_bias)
        if config.tie_word_embeddings:
            name = next(name for name, module in self.named_modules() if module is self.get_input_embeddings())
            self._tied_weights_keys = {"lm_head.weight": f"{name}.weight"}
        self.generation_config = paper_generation_config(config)
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        return self.model.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.model.set_input_embeddings(value)

    def see(self, *args: Any, **kwargs: Any) -> Seen:
        """As `CXRMateModel.see`. Unlike `self.model`, this name means the same under peft's wrappers."""
        return self.model.see(*args, **kwargs)

    def get_image_features(self, pixel_values: Tensor, **kwargs: Any) -> BaseModelOutputWithPooling:
        """`pooler_output`, as in transformers' other models, is what the decoder reads: (images, tokens, hidden)."""
        with fast_products(self):
            embeds = self.model.encoder(pixel_values).embeds
        return BaseModelOutputWithPooling(last_hidden_state=embeds, pooler_output=embeds)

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
        finding_states: Tensor | None = None,
        num_studies_in_batch: Tensor | int | None = None,
        label_smoothing: float = 0.0,
        **kwargs: Any,
    ) -> CXRMateOutput:
        """The loss is the mean over labelled tokens, or their sum over `num_items_in_batch`. With `finding_states`,
        the finding head's is added: the mean over the studies, or their sum over `num_studies_in_batch`.

        In training mode with labels, logits are computed only where there is a label, and none are returned.
        `logits_to_keep` is a number of last positions, a tensor of positions, or a boolean (batch, length) mask, which
        gives flat logits. `findings_only`, which the processor may add for `generate`, changes nothing here.
        """
        if labels is not None:
            kwargs.setdefault("use_cache", False)
        outputs = dict(self.model(input_ids, pixel_values, attention_mask, image_embeds, finding_states, **kwargs))
        hidden = outputs.pop("last_hidden_state")
        loss = logits = None
        with fast_products(self):
            if labels is not None:
                labelled = labels[:, 1:] != IGNORED_LABEL
                predictions, targets = self._logits(hidden[:, :-1][labelled]).float(), labels[:, 1:][labelled]
                loss = F.cross_entropy(predictions, targets, reduction="sum", label_smoothing=label_smoothing)
                tokens = labelled.sum() if num_items_in_batch is None else torch.as_tensor(num_items_in_batch)
                loss = loss / tokens.clamp(min=1)
            if labels is None or not self.training:
                logits = self._logits(_kept(hidden, logits_to_keep))
        is_frozen = self.training and not getattr(outputs.get("finding_logits"), "requires_grad", True)
        if loss is not None and finding_states is not None and "finding_logits" in outputs and not is_frozen:
            studies = len(input_ids) if num_studies_in_batch is None else num_studies_in_batch
            finding_loss = summed_finding_loss(outputs["finding_logits"], finding_states) / studies
            loss = loss + self.config.finding_loss_weight * finding_loss
        return CXRMateOutput(loss=loss, logits=logits, **outputs)

    def _logits(self, hidden: Tensor) -> Tensor:
        """Cohere's and Granite's decoders scale their logits, and Gemma's caps them."""
        logits, text = self.lm_head(hidden), self.config.text_config
        if (scale := (getattr(text, "logit_scale", None) or 1) / getattr(text, "logits_scaling", 1)) != 1:
            logits = logits * scale
        if cap := getattr(text, "final_logit_softcapping", None):
            logits = (logits / cap).tanh() * cap
        return logits


def body_of(model: nn.Module) -> Any:
    """The CXRMateModel, also under peft's wrappers."""
    return next(module for module in model.modules() if hasattr(type(module), "embed_images"))


def _kept(hidden: Tensor, logits_to_keep: int | Tensor) -> Tensor:
    if not isinstance(logits_to_keep, Tensor):
        return hidden[:, -logits_to_keep:]
    return hidden[logits_to_keep] if logits_to_keep.ndim == 2 else hidden[:, logits_to_keep]
