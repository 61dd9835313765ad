"""`generate`: the shared-prompt decoder where it covers the arguments, and transformers' own loop elsewhere."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import fields
from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, GenerationMixin, LogitsProcessorList

from cxrmate.configuration_cxrmate import CXRMateConfig
from cxrmate.decoding.decoder import SharedPromptDecoder
from cxrmate.decoding.grammar import Grammar, GrammarProcessor
from cxrmate.decoding.graphs import StepGraphs
from cxrmate.decoding.loop import search_reports
from cxrmate.decoding.packing import packed
from cxrmate.decoding.search import BeamSearch, DrawnTokens, Sampling, Search, Settings
from cxrmate.decoding.sections import SectionDecoder

PAPER_BEAMS = 4
CACHED_SEARCHES = 8
OTHER_SAMPLERS = ("min_p", "top_h", "typical_p", "epsilon_cutoff", "eta_cutoff")
COVERED = {field.name for field in fields(Settings)}
# Values with which transformers does what the shared-prompt decoder does.
NEUTRAL = {
    "use_cache": True,
    "min_length": 0,
    "repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "return_dict_in_generate": False,
    "output_scores": False,
    "output_attentions": False,
    "output_hidden_states": False,
    "synced_gpus": False,
}


def paper_generation_config(config: CXRMateConfig) -> GenerationConfig:
    return GenerationConfig(num_beams=PAPER_BEAMS, max_new_tokens=config.report_limit, **_special_ids(config))


def seeded_draws(seeds: Sequence[int], samples: int, tokens: int) -> Tensor:
    """`draws` for `generate`, from a seed for each study."""
    return torch.stack([torch.rand(samples, tokens, generator=torch.Generator().manual_seed(seed)) for seed in seeds])


def _special_ids(config: CXRMateConfig) -> dict[str, int]:
    return {name: getattr(config, name) for name in ("bos_token_id", "eos_token_id", "pad_token_id")}


class Engine:
    """What is derived from the decoder's present weights."""

    def __init__(self, decoder: SharedPromptDecoder, config: CXRMateConfig) -> None:
        self.graphs = StepGraphs()

        @lru_cache(CACHED_SEARCHES)
        def search(settings: Settings) -> Search:
            return (BeamSearch if settings.num_beams > 1 else Sampling)(decoder, config, settings)

        self.search = search


class CXRMateGenerationMixin(GenerationMixin):
    @torch.no_grad()
    def generate(
        self,
        input_ids: Tensor | None = None,
        generation_config: GenerationConfig | None = None,
        *,
        pixel_values: Tensor | None = None,
        attention_mask: Tensor | None = None,
        image_embeds: Tensor | None = None,
        findings_only: Tensor | None = None,
        finding_states: Tensor | None = None,
        sensitivity: float | None = None,
        draws: Tensor | None = None,
        prompt_cache: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Each prompt followed by its report. It takes the processor's output, and transformers' usual arguments.

        The default is the paper's: 4 beams and at most 512 tokens. `do_sample=True` without `num_beams` samples without
        beams. `disable_compile=True` turns CUDA graphs off.

        A model with a finding head writes of the findings in `finding_states`, which the processor makes of `present`,
        or else of those that it detects: over its thresholds, or over those that found the share `sensitivity` of each.
        `draws`, (studies, num_return_sequences, max_new_tokens) in [0, 1), fixes the randomness of sampling, so that a
        study's samples do not depend on its batch. A sequence of zeros gives the greedy report. See `seeded_draws`.
        `prompt_cache`, a DynamicCache that `forward` filled with all but the prompts' last token, saves computing them
        again. It is left unchanged.
        """
        input_ids = kwargs.pop("inputs", input_ids)
        if input_ids is None:
            raise ValueError("generate needs input_ids; make the inputs with the processor")
        device = input_ids.device if self.device.type == "meta" else self.device  # meta: offloaded to disk
        input_ids = input_ids.to(device)
        real = self.model.real_tokens(input_ids, attention_mask).to(device)
        if kwargs.get("labels") is not None or (real[:, :-1] & ~real[:, 1:]).any():
            raise ValueError("generate needs prompts padded on the left; call the processor without reports")
        options = self._options(generation_config, kwargs, input_ids.shape[1])
        self._check_length(int(real.sum(1).max()), options["max_new_tokens"])
        if findings_only is None:
            findings_only = torch.zeros(len(input_ids), dtype=torch.bool)
        if image_embeds is None:
            image_embeds = self.model.embed_images(input_ids, pixel_values, finding_states, sensitivity)
        elif sensitivity is not None:
            raise ValueError("image_embeds already holds the findings; give the sensitivity to embed_images")

        settings = _settings(options)
        shape = len(input_ids), settings.num_return_sequences, settings.max_new_tokens
        if draws is not None and (not settings.do_sample or settings.num_beams > 1 or draws.shape != shape):
            raise ValueError(f"draws needs do_sample=True, no beams and the shape {shape}")
        engine = self._engine() if self._covers(options, settings) else None
        if engine is None:
            processors: list[Any] = [GrammarProcessor(Grammar(self.config, device), findings_only)]
            if draws is not None:
                if others := [name for name in OTHER_SAMPLERS if name in options]:
                    raise ValueError(f"draws takes temperature, top_k and top_p, and not {others[0]}")
                processors.append(DrawnTokens(draws, settings, input_ids.shape[1]))
            options["logits_processor"] = LogitsProcessorList([*options.get("logits_processor", []), *processors])
            if hasattr(streamer := options.get("streamer", object), "tokenizer"):
                streamer.tokenizer = SectionDecoder.of(streamer.tokenizer, self.config.sep_token_id)
            return super().generate(input_ids, attention_mask=real.long(), image_embeds=image_embeds, **options)

        if draws is None and settings.do_sample:
            draws = torch.rand(shape, device=device)
        graphs = engine.graphs if input_ids.is_cuda and not options.get("disable_compile") else None
        with (
            torch.inference_mode(),
            torch.autocast(self.device.type, enabled=False),
            graphs.lock if graphs else nullcontext(),
        ):
            search = engine.search(settings)
            replay = partial(graphs.run, search) if graphs else None
            reports = search_reports(
                self.model, search, input_ids, real, image_embeds, findings_only, draws, prompt_cache, replay
            )
        reports = reports[:, : settings.num_return_sequences].flatten(0, 1)
        length = int((reports != self.config.pad_token_id).sum(1).max())
        return torch.cat([input_ids.repeat_interleave(settings.num_return_sequences, 0), reports[:, :length]], 1)

    def prepare_inputs_for_generation(
        self,
        input_ids: Tensor,
        next_sequence_length: int | None = None,
        is_first_iteration: bool = False,
        **kwargs: Any,
    ) -> dict[str, Any]:
        """`forward` takes the whole sequence and builds its own mask, whatever the cache."""
        return {"input_ids": input_ids, **kwargs}

    def _options(self, config: GenerationConfig | None, kwargs: dict[str, Any], prompt_length: int) -> dict[str, Any]:
        """The caller's arguments over the model's defaults."""
        asked = {**(_set_values(config) if config else {}), **kwargs}
        if asked.get("do_sample"):
            asked.setdefault("num_beams", 1)
        if asked.get("max_length") is not None:
            asked.setdefault("max_new_tokens", None)
        if asked.get("top_k", 0) is None:
            asked["top_k"] = 0
        defaults = _set_values(self.generation_config)
        options = defaults | asked
        max_length = options.pop("max_length", None)
        if options.get("max_new_tokens") is None:
            options["max_new_tokens"] = self.config.report_limit if max_length is None else max_length - prompt_length
        return {name: value for name, value in options.items() if value is not None or name in defaults}

    def _check_length(self, prompt_length: int, new_tokens: int) -> None:
        limit = self.config.sequence_limit
        if new_tokens < 1:
            raise ValueError(f"no room for a new token after a prompt of {prompt_length}; raise max_new_tokens")
        if prompt_length + new_tokens > limit:
            raise ValueError(
                f"a prompt of {prompt_length} tokens and {new_tokens} new ones exceed the model's limit of {limit}"
            )

    def _covers(self, options: dict[str, Any], settings: Settings) -> bool:
        """Whether the settings are all that the options ask for. Invalid ones are transformers' to refuse."""
        neutral = NEUTRAL | _special_ids(self.config)
        for name in options.keys() - COVERED - {"disable_compile"}:
            if name not in neutral or options[name] not in (neutral[name], [neutral[name]]):  # Trainer lists the [EOS]
                return False
        if settings.do_sample:
            valid = settings.num_beams == 1 and settings.temperature > 0 and settings.top_k >= 0
            return valid and 0 <= settings.top_p <= 1 and settings.num_return_sequences >= 1
        valid = 1 <= settings.num_return_sequences <= settings.num_beams
        return valid and settings.early_stopping in (True, False, "never")

    def _engine(self) -> Engine | None:
        llama, head, sources = self.model.language_model, self.lm_head, self.model.source_embeddings
        if not SharedPromptDecoder.supports(llama.config) or (llama.training and llama.config.attention_dropout):
            return None
        return packed(
            [llama, head, sources],
            SharedPromptDecoder.packable(llama),
            lambda dtype: Engine(SharedPromptDecoder(llama, head, sources, dtype), self.config),
        )


def _settings(options: dict[str, Any]) -> Settings:
    given = {name: options[name] for name in options.keys() & COVERED if options[name] is not None}
    return Settings(**{**given, "suppress_tokens": tuple(map(int, given.get("suppress_tokens", ())))})


def _set_values(config: GenerationConfig) -> dict[str, Any]:
    values = {name: value for name, value in vars(config).items() if name != "transformers_version"}
    return {name: value for name, value in values.items() if value is not None and not name.startswith("_")}
