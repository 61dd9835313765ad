"""The second training stage: Entropy-Augmented Self-critical sequence Training."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from accelerate.utils import gather_object
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from cxrmate.data.collation import Collator, Example
from cxrmate.decoding.grammar import Grammar
from cxrmate.generation_cxrmate import seeded_draws
from cxrmate.metrics.functions import scores_of

from .arguments import RLArguments
from .base import ReportTrainer
from .lora import merged
from .losses import baselines, east_losses
from .rewards import Reward, load_reward, reward_columns
from .rollouts import read_prompts, roll_out, score
from .validation import Scores


class EASTTrainer(ReportTrainer):
    """A step draws each study's roll-outs from one prompt, rewards them, and scores the samples in one pass.

    The whole model stays in evaluation mode, so the policy that is scored is the one that was sampled, and the frozen
    encoder's statistics and drop path are off.
    """

    args: RLArguments
    calibrates = False  # the head is frozen

    def __init__(
        self, model: Any, processor: Any, args: RLArguments, reward: Reward | None = None, **kwargs: Any
    ) -> None:
        for name, parameter in model.named_parameters():
            if "model.encoder." in name or "finding_embeddings" in name:
                parameter.requires_grad_(False)
        for name in ("train_dataset", "eval_dataset"):
            if kwargs.get(name) and not (reported := [example for example in kwargs[name] if example.study.report]):
                raise ValueError("EAST needs studies with reports, and these have only labels")
            kwargs[name] = kwargs.get(name) and reported
        super().__init__(model, processor, args, **kwargs)
        examples = [*(self.train_dataset or ()), *(self.eval_dataset or ())]
        references = [example.reference for example in examples]
        self.reward = reward or load_reward(args.reward, references, device=args.device, weights=args.weights)
        self.other_columns = sorted({name for example in examples for name in example.study.extra or ()})
        self.records: dict[str, list[Any]] = defaultdict(list)  # since the last log
        self.grammar = Grammar(self.body.config, args.device, model.generation_config.suppress_tokens or ())
        self.data_collator = PromptCollator(self.collator)

    def get_batch_samples(
        self, epoch_iterator: Iterator[Any], num_batches: int, device: Any
    ) -> tuple[list[Any], Tensor]:
        batches = super().get_batch_samples(epoch_iterator, num_batches, device)[0]
        return batches, self.count_studies(batches, device)

    def compute_loss(
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        args, examples, group = self.args, inputs["examples"], self.args.num_generations
        model.eval()
        draws = seeded_draws(inputs["seeds"], max(2, group), self.max_new_tokens)
        draws[:, group:] = 0  # one sample has the greedy report beside it
        with self.accelerator.autocast():
            prompts = read_prompts(self.body, inputs)
            with merged(self.model):
                rollouts = roll_out(self.model, prompts, draws, args.top_k)

        sequences = [self._unpadded(ids) for ids in rollouts.flatten(0, 1).tolist()]
        texts, flat = self.rewarded([e for e in examples for _ in range(rollouts.shape[1])], sequences)
        rewards = torch.tensor(flat, device=rollouts.device).view(rollouts.shape[:2])
        rewards, baseline = rewards[:, :group], baselines(rewards, group)

        learnt = rollouts[:, :group]
        if args.teacher_forcing_weight:
            learnt = self._with_references(learnt, examples)
        scored = score(model, self.body, self.grammar, prompts, learnt, args.top_k)
        entropy = scored.entropy[:, :group]
        losses = east_losses(scored.log_probability[:, :group], entropy, rewards - baseline, args.entropy_weight).mean(
            1
        )
        if args.teacher_forcing_weight:
            losses = losses + args.teacher_forcing_weight * scored.cross_entropy[:, group]

        lengths = (rollouts[:, :group] != self.body.config.pad_token_id).sum(2)
        self._record(examples, texts, reward=rewards, baseline_reward=baseline, entropy=entropy, length=lengths)
        return losses.sum() * args.world_size / num_items_in_batch  # the processes' gradients are averaged

    def score_reports(self, examples: Sequence[Example], sequences: Sequence[list[int]]) -> Scores:
        return super().score_reports(examples, sequences) | {"reward": fmean(self.rewarded(examples, sequences)[1])}

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        """Adds means since the last log."""
        if self.records and ("loss" in logs or "train_loss" in logs):
            logs |= {name: fmean(gather_object(values)) for name, values in sorted(self.records.items())}
            self.records.clear()
        super().log(logs, *args, **kwargs)

    def _unpadded(self, ids: list[int]) -> list[int]:
        return [token for token in ids if token != self.body.config.pad_token_id]

    def rewarded(self, examples: Sequence[Example], sequences: Sequence[list[int]]) -> tuple[list[str], list[float]]:
        texts = self.texts(sequences)
        arguments = reward_columns(examples, self.other_columns)
        arguments |= {"prompts": [""] * len(texts), "completions": texts, "completion_ids": list(sequences)}
        return texts, scores_of(self.reward, "the reward function", arguments)

    def _with_references(self, samples: Tensor, examples: Sequence[Example]) -> Tensor:
        """Each study's samples, and then what its reference has after the prompt."""
        processor, rows = self.processing_class, []
        for example, drawn in zip(examples, samples, strict=True):
            ids = processor.report_ids(example.study.findings, example.study.impression)
            ids = ids if example.study.findings else ids[ids.index(self.body.config.sep_token_id) + 1 :]
            rows += [*drawn, samples.new_tensor(ids[: processor.max_report_tokens])]
        return pad_sequence(rows, True, self.body.config.pad_token_id).unflatten(0, (len(samples), -1))

    def _record(self, examples: Sequence[Example], texts: list[str], **values: Tensor) -> None:
        """`distinct_reports` is the share that differ of the batch's greedy reports, or of one sample a study."""
        each = len(texts) // len(examples)
        for name, tensor in values.items():
            self.records[name] += tensor.flatten().tolist()
        self.records["distinct_reports"].append(len(set(texts[each - 1 :: each])) / len(examples))
        if not self.args.log_reports:
            return
        with Path(self.args.output_dir, f"reports-{self.args.process_index}.jsonl").open("a") as file:
            for row, example in enumerate(examples):
                greedy = texts[row * each + 1] if self.args.num_generations == 1 else None
                for column in range(self.args.num_generations):
                    record = {"step": self.state.global_step, "study_id": example.study.study_id}
                    record |= {"sample": texts[row * each + column], "baseline": greedy}
                    record |= {name: float(values[name][row, column]) for name in ("reward", "baseline_reward")}
                    print(json.dumps(record), file=file)


class PromptCollator:
    def __init__(self, collator: Collator) -> None:
        self.collator = collator

    def __call__(self, examples: list[Example]) -> dict[str, Any]:
        seeds = [self.collator.study_seed(example.study) for example in examples]
        return self.collator.prompts(examples) | {"examples": examples, "seeds": seeds}
