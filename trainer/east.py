"""The second training stage: Entropy-Augmented Self-critical sequence Training."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from accelerate.utils import gather_object
from torch import Tensor

from cxrmate.data.collation import Row
from cxrmate.decoding.grammar import Grammar
from cxrmate.generation_cxrmate import seeded_draws

from .arguments import RLArguments
from .base import ReportTrainer
from .losses import east_losses, entropies, sampled_log_probabilities
from .prompt_cache import cache_arguments, prompt_cache
from .rewards import Reward, checked_rewards, load_reward
from .studies import joined


class EASTTrainer(ReportTrainer):
    """A step draws a sample and the greedy baseline from one prompt, then scores the sample in one pass.

    The whole model stays in evaluation mode, so the policy that is scored is the one that was sampled, and the frozen
    encoder's statistics and drop path are off.
    """

    args: RLArguments

    def __init__(
        self, model: Any, processor: Any, args: RLArguments, reward: Reward | None = None, **kwargs: Any
    ) -> None:
        model.model.encoder.requires_grad_(False)
        super().__init__(model, processor, args, **kwargs)
        self.reward = reward or load_reward(args.reward, device=args.device)
        self.records: dict[str, list[Any]] = defaultdict(list)  # since the last log
        self.grammar = Grammar(model.config, args.device, model.generation_config.suppress_tokens or ())
        collator = self.collator
        self.data_collator = lambda rows: {
            **collator.prompts(rows),
            "rows": rows,
            "seeds": list(map(collator.study_seed, rows)),
        }

    def get_batch_samples(
        self, epoch_iterator: Iterator[Any], num_batches: int, device: Any
    ) -> tuple[list[Any], Tensor]:
        """Counts the step's studies, over all its batches and processes."""
        batches = super().get_batch_samples(epoch_iterator, num_batches, device)[0]
        studies = torch.tensor(sum(len(batch["rows"]) for batch in batches), device=device)
        return batches, self.accelerator.reduce(studies)

    def compute_loss(
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        if "labels" in inputs:  # validation
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        model.eval()
        prompts, rows = inputs["input_ids"], inputs["rows"]
        findings_only = inputs.get("findings_only", torch.zeros(len(rows), dtype=torch.bool))
        draws = seeded_draws(inputs["seeds"], 2, self.max_new_tokens)
        draws[:, 1] = 0  # the baseline
        with torch.no_grad(), self.accelerator.autocast():
            image_embeds = self.model.model.embed_images(prompts, inputs["pixel_values"])
        with self.accelerator.autocast():
            cache = prompt_cache(self.model.model, prompts, image_embeds)
            options = {"do_sample": True, "top_k": self.args.top_k, "temperature": 1.0, "top_p": 1.0}
            options |= {"num_return_sequences": 2, "max_new_tokens": self.max_new_tokens}
            rollouts = self.model.generate(
                prompts,
                image_embeds=image_embeds,
                findings_only=findings_only,
                draws=draws,
                prompt_cache=cache,
                **options,
            )
        rewards = torch.tensor(self._rewards(rows, prompts.shape[1], rollouts), device=prompts.device)
        samples = rollouts[::2, prompts.shape[1] :]
        samples = samples[:, : int((samples != self.model.config.pad_token_id).sum(1).max())]

        log_probability, entropy = self.score(model, prompts, samples, cache, findings_only)
        self.records["entropy"] += entropy.tolist()
        self.records["length"] += (samples != self.model.config.pad_token_id).sum(1).tolist()
        losses = east_losses(log_probability, entropy, rewards[::2] - rewards[1::2], self.args.entropy_weight)
        return losses.sum() * self.args.world_size / num_items_in_batch  # the processes' gradients are averaged

    def score(
        self, model: Any, prompts: Tensor, samples: Tensor, cache: Any, findings_only: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each sample's log-probability, and its mean entropy a token. Tokens that the grammar forced do not count."""
        steps = [self.grammar.phases(prompts, findings_only)]
        for tokens in samples.T[:-1]:
            steps.append(self.grammar.after[steps[-1], tokens])
        phases = torch.stack(steps, 1)
        chosen = self.grammar.free[phases, 0]
        logits = model(
            input_ids=torch.cat([prompts, samples[:, :-1]], 1),
            logits_to_keep=chosen,
            **cache_arguments(self.model.model, cache),
        ).logits.float()
        allowed = self.grammar.allowed[phases[chosen]]
        values = sampled_log_probabilities(logits, allowed, samples[chosen], self.args.top_k), entropies(logits)
        log_probability, entropy = (logits.new_zeros(chosen.shape).masked_scatter(chosen, v).sum(1) for v in values)
        return log_probability, entropy / chosen.sum(1)

    def _rewards(self, rows: list[Row], start: int, rollouts: Tensor) -> list[float]:
        """Of each study's sample and then its baseline."""
        reports = [joined(report) for report in self.processing_class.decode_reports(rollouts)]
        pad = self.model.config.pad_token_id
        arguments = {name: [row[name] for row in rows for _ in range(2)] for name in rows[0]}
        arguments |= {"prompts": [""] * len(reports), "completions": reports}
        arguments["completion_ids"] = [[t for t in ids if t != pad] for ids in rollouts[:, start:].tolist()]
        rewards = checked_rewards(self.reward, "function", arguments)
        self.records["reward"] += rewards[::2]
        self.records["baseline_reward"] += rewards[1::2]
        self.records["distinct_reports"].append(len(set(reports[1::2])) / len(rows))
        if self.args.log_reports:
            with Path(self.args.output_dir, f"reports-{self.args.process_index}.jsonl").open("a") as file:
                for index in range(0, len(reports), 2):
                    record = {"step": self.state.global_step, "sample": reports[index], "baseline": reports[index + 1]}
                    print(
                        json.dumps({**record, "reward": rewards[index], "baseline_reward": rewards[index + 1]}),
                        file=file,
                    )
        return rewards

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        """Adds means since the last log. `distinct_reports` is the share of distinct greedy reports in a batch."""
        if self.records and ("loss" in logs or "train_loss" in logs):
            logs |= {name: fmean(gather_object(values)) for name, values in sorted(self.records.items())}
            self.records.clear()
        super().log(logs, *args, **kwargs)
