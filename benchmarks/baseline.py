"""The published computation on stock PyTorch and transformers, in float32. It is the yardstick, so it is never tuned.

As in the authors' code, studies are padded with black images that go through the encoder, every beam has its own copy
of the image prompt, and self-critical training back-propagates through the sampling loop.
"""

import copy

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torchvision.transforms import v2
from transformers import GenerationConfig, LlamaForCausalLM

BOS, EOS, SEP, PAD = 1, 2, 3, 4


class Baseline:
    """Shares the weights of `model`, and uses none of its packed or shared-prompt code."""

    def __init__(self, model, processor):
        model = copy.deepcopy(model, {id(tensor): tensor for tensor in model.parameters()})
        for module in model.modules():
            if isinstance(module, torch.nn.Linear):
                module.__class__ = torch.nn.Linear
        self.encoder, self.sources = model.model.encoder, model.model.source_embeddings
        self.device, pixels = model.device, processor.image_processor
        with torch.device("meta"):
            self.llama = LlamaForCausalLM(model.config.text_config).eval()
        self.llama.model, self.llama.lm_head = model.model.language_model, model.lm_head
        self.transform = v2.Compose(
            [
                *(v2.PILToTensor(), v2.Grayscale(3), v2.Resize(pixels.image_size), v2.CenterCrop(pixels.image_size)),
                *(v2.ToDtype(torch.float32, scale=True), v2.Normalize(pixels.image_mean, pixels.image_std)),
            ]
        )

    def image_prompt(self, studies):
        stacks = [torch.stack([self.transform(image) for image in study]) for study in studies]
        x = torch.nn.utils.rnn.pad_sequence(stacks, batch_first=True).flatten(0, 1).to(self.device)
        with sdpa_kernel(SDPBackend.MATH):
            for layer in self.encoder.backbone.children():
                x = layer(x).contiguous()
        tokens = self.encoder.projection(self.encoder.layer_norm(x.flatten(2).mT))
        prompt = tokens.reshape(len(studies), -1, tokens.shape[2]) + self.sources.weight[0]
        lengths = torch.tensor([len(study) * tokens.shape[1] for study in studies], device=self.device)
        return prompt, torch.arange(prompt.shape[1], device=self.device) < lengths[:, None]

    def llama_inputs(self, prompt, real, ids, last_only):
        """Under shared image positions."""
        count, separators = ids.shape[1], ids == SEP
        embeds = self.llama.model.embed_tokens(ids) + self.sources(1 + (separators.cumsum(1) > separators))
        positions = torch.arange(2, count + 2, device=self.device).expand(len(ids), -1)
        seen = F.pad(real, (0, count), value=True)[:, None, None]
        if last_only:
            embeds, positions = embeds[:, -1:], positions[:, -1:]
        else:
            embeds, positions = torch.cat([prompt, embeds], 1), torch.cat([real.long(), positions], 1)
            causal = torch.ones(seen.shape[3], seen.shape[3], dtype=torch.bool, device=self.device).tril()
            causal[:, : real.shape[1]] = True
            seen = seen & causal
        return {"inputs_embeds": embeds, "position_ids": positions, "attention_mask": (~seen) * torch.finfo().min}

    @torch.no_grad()
    def generate(self, studies, num_beams, tokens, suppressed):
        prompt, real = (tensor.repeat_interleave(num_beams, 0) for tensor in self.image_prompt(studies))

        def prepare(input_ids, **kwargs):
            cache = {name: kwargs[name] for name in ("cache", "past_key_values") if name in kwargs}
            inputs = self.llama_inputs(prompt, real, input_ids, input_ids.shape[1] > 1)
            return {**inputs, **cache, "use_cache": True, "logits_to_keep": 1}

        self.llama.prepare_inputs_for_generation = prepare
        lengths = {"min_new_tokens": tokens, "max_new_tokens": tokens}
        config = GenerationConfig(num_beams=num_beams, suppress_tokens=suppressed, pad_token_id=PAD, **lengths)
        return self.llama.generate(torch.full((len(studies), 1), BOS, device=self.device), config)[:, 1:]

    def teacher_forcing_step(self, studies, ids):
        """`ids` start at [BOS]."""
        logits = self.llama(**self.llama_inputs(*self.image_prompt(studies), ids[:, :-1], False)).logits
        F.cross_entropy(logits[:, 1 - ids.shape[1] :].mT, ids[:, 1:], ignore_index=PAD).backward()

    def self_critical_step(self, studies, tokens, suppressed):
        with torch.no_grad():
            prompt, real = self.image_prompt(studies)
        ids, cache, total = torch.full((len(studies), 1), BOS, device=self.device), {}, 0
        for step in range(tokens):
            outputs = self.llama(
                **self.llama_inputs(prompt, real, ids, step > 0), **cache, use_cache=True, logits_to_keep=1
            )
            cache = {name: value for name, value in outputs.items() if name != "logits"}
            logits, candidates = outputs.logits[:, -1].topk(50)
            policy = torch.distributions.Categorical(logits=logits, validate_args=False)
            choice = policy.sample()
            total = total + policy.log_prob(choice).mean()
            ids = torch.cat([ids, candidates.gather(1, choice[:, None])], 1)
        self.generate(studies, 1, tokens, suppressed)
        total.backward()
