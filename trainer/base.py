"""What both training stages share: collation, validation on generated reports, and whole checkpoints."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
from accelerate.utils import gather_object
from torch import Tensor
from torch.utils.data import BatchSampler
from transformers import Trainer, TrainerCallback

from cxrmate.configuration_cxrmate import IGNORED_LABEL
from cxrmate.data.collation import Collator, Example
from cxrmate.decoding.sections import report_text
from cxrmate.encoders.packed import Replay
from cxrmate.files.libraries import is_experimenting
from cxrmate.hub.adapters import note_base
from cxrmate.imaging.readers import batches_ahead, gatherer, map_ahead
from cxrmate.modeling_cxrmate import body_of

from .arguments import DEFAULT_METRIC, ReportArguments
from .calibration import calibrate, calibration_of
from .image_cache import ImageCache
from .lora import merged, trained_part
from .selection import Selection
from .validation import ReportScorer, Scores, follows_prompt, head_scores, overall_score, prompt_probes


class Forced(NamedTuple):
    """What teacher forcing gives for one validation study."""

    batch_loss: float
    tokens: int
    logits: list[float]
    states: list[int]


class EpochTeller(TrainerCallback):
    """The collator's epoch is in shared memory, so data loader workers see it too."""

    def __init__(self, collator: Collator) -> None:
        self.collator = collator

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.collator.epoch.fill_(int(state.epoch or 0))


class ReportTrainer(Trainer):
    """Its data sets are lists of `Example`."""

    args: ReportArguments
    data_collator: Any
    control: Any
    calibrates = True  # whether validation fits a finding head's thresholds again

    def __init__(self, model: Any, processor: Any, args: ReportArguments, **kwargs: Any) -> None:
        super().__init__(model, args, processing_class=processor, **kwargs)
        if self.is_fsdp_enabled and (hasattr(args, "reward") or self.eval_dataset or args.cache_images):
            raise ValueError("FSDP serves only teacher forcing, with --eval_strategy no and without --cache_images")
        self.label_smoother = None  # the model smooths its own loss
        self.body = body_of(model)
        if args.attn_implementation:
            self.body.language_model.set_attn_implementation(args.attn_implementation)
        if is_experimenting(args.device):
            self.body.encoder.replay = Replay.GRAPHS
        self.head = trained_part(self.body.encoder.finding_head)
        self.start_calibration = calibration_of(self.head) if self.head else {}
        self.max_new_tokens = args.max_new_tokens or model.generation_config.max_new_tokens or model.config.report_limit
        self.scorer = ReportScorer(self.eval_dataset, args) if self.eval_dataset else None
        self.probes = self._probes(self.eval_dataset or ())
        self.selection = Selection(self) if args.keep_best and self.eval_dataset else None
        self.last_scores: tuple[int, Scores] | None = None  # and their step

        if args.cache_images:
            examples = [*self.train_dataset, *(self.eval_dataset or ())]
            studies = [study for example in examples for study in (example.study, example.prior) if study]
            with self.accelerator.autocast():
                images = (path for study in studies for path in study.images)
                processor = ImageCache(self.body.encoder, processor, images, args.cache_folder).processor
        self.eval_collator = Collator(processor, processor.max_images, augment=False, as_bytes=True)
        chances = {name: getattr(args, name) for name in ("jitter", "single_image_share", "context_dropout", "seed")}
        most_images = min(args.max_images, processor.max_images)
        self.collator = Collator(processor, most_images, args.augment, as_bytes=True, **chances)
        self.data_collator = self.collator
        self.add_callback(EpochTeller(self.collator))

    def get_train_dataloader(self) -> Any:
        """On a GPU and without worker processes, it gives each batch as a future.

        Accelerate's loader asks for one batch more than it gives, so a thread makes that one during the step.
        """
        args, collate = self.args, self.data_collator
        if batches_ahead(args.device) and not (args.dataloader_num_workers or self.accelerator.dispatch_batches):
            self.data_collator = partial(gatherer().submit, collate)
        try:
            return super().get_train_dataloader()
        finally:
            self.data_collator = collate

    def get_batch_samples(self, epoch_iterator: Iterator[Any], num_batches: int, device: Any) -> tuple[list[Any], Any]:
        made = (batch.result() if isinstance(batch, Future) else batch for batch in epoch_iterator)
        return super().get_batch_samples(map(self._prepare_input, made), num_batches, device)

    def _prepare_inputs(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """The images reach the device as bytes."""
        inputs = super()._prepare_inputs(inputs)
        if "pixel_bytes" in inputs:
            inputs["pixel_values"] = self.processing_class.image_processor.normalised(inputs.pop("pixel_bytes"))
        return inputs

    def count_studies(self, batches: Sequence[Any], device: Any) -> Tensor:
        """Of a step, over all its batches and processes."""
        return self.accelerator.reduce(torch.tensor(sum(len(batch["input_ids"]) for batch in batches), device=device))

    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """Once training has begun, a finding head is calibrated first, so that the model is scored as it is saved."""
        step, validating = self.state.global_step, eval_dataset is None
        examples = self.eval_dataset if validating else eval_dataset
        self.model.eval()
        scores, logits, states = self._teacher_forced(examples)
        if self.head:
            if step and validating and self.calibrates:
                calibrate(self.head, self.start_calibration, logits, states)
            scores |= head_scores(self.head, logits, states)
        if reported := [example for example in examples if example.reference]:
            scores |= self.score_reports(reported, self.write_reports(reported))
        if probes := self.probes if validating else self._probes(examples):
            scores["follows_prompt"] = follows_prompt(probes, self.texts(self._generate(probes)))
        scores = {DEFAULT_METRIC: overall_score(scores), **scores}
        if validating:
            self.last_scores = step, scores
            if self.selection:
                self.selection.offer(step, scores)
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in scores.items()}
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def score_reports(self, examples: Sequence[Example], sequences: Sequence[list[int]]) -> Scores:
        """`sequences` are the ids after each prompt's [BOS]."""
        scorer = self.scorer or ReportScorer(examples, self.args)
        return scorer(self.texts(sequences), [example.reference for example in examples])

    def texts(self, sequences: Sequence[list[int]]) -> list[str]:
        return [report_text(report) for report in self.processing_class.decode_reports(sequences)]

    def _probes(self, examples: Sequence[Example]) -> list[Example]:
        return prompt_probes(self.body.config.finding_labels, self.train_dataset or (), examples)

    def _teacher_forced(self, examples: Sequence[Example]) -> tuple[Scores, Tensor, Tensor]:
        """The mean loss, and a finding head's logits beside the true states."""

        def run(inputs: dict[str, Any]) -> Iterator[Forced]:
            outputs = self.model(**inputs, logits_to_keep=1)
            for row, labels in enumerate(inputs["labels"]):
                logits = outputs.finding_logits[row].tolist() if self.head else []
                states = inputs["finding_states"][row].tolist() if self.head else []
                yield Forced(float(outputs.loss), max(1, int((labels != IGNORED_LABEL).sum())), logits, states)

        rows = self._each(examples, self.eval_collator, run)
        loss = fmean([row.batch_loss for row in rows], [row.tokens for row in rows])
        return {"loss": loss}, torch.tensor([row.logits for row in rows]), torch.tensor([row.states for row in rows])

    def write_reports(self, examples: Sequence[Example]) -> list[list[int]]:
        """As in use: the findings in the prompt are the head's."""
        return self._generate([replace(example, present={}) for example in examples])

    def _generate(self, examples: Sequence[Example]) -> list[list[int]]:
        options = {"max_new_tokens": self.max_new_tokens}
        if self.args.generation_num_beams:
            options["num_beams"] = self.args.generation_num_beams
        bos, pad = self.body.config.bos_token_id, self.body.config.pad_token_id

        def run(inputs: dict[str, Any]) -> Iterator[list[int]]:
            for ids in self.model.generate(**inputs, **options).tolist():
                yield [token for token in ids[ids.index(bos) + 1 :] if token != pad]

        with merged(self.model):
            return self._each(examples, self.eval_collator.prompts, run)

    @torch.no_grad()
    def _each(self, examples: Sequence[Example], collate: Any, run: Callable[[dict[str, Any]], Any]) -> list[Any]:
        """What `run` gives for each example, in their order. The processes share the work."""
        args, results = self.args, list[Any]()
        share = range(args.process_index, len(examples), args.world_size)
        places = BatchSampler(share, args.eval_batch_size, drop_last=False)
        batches = ([examples[place] for place in batch] for batch in places)
        for inputs in map_ahead(collate, batches, gatherer(), batches_ahead(args.device)):
            with self.accelerator.autocast():
                results += run(self._prepare_inputs(inputs))
        return [result for _, result in sorted(gather_object(list(zip(share, results, strict=True))))]

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        super()._save(output_dir, state_dict)
        if self.args.use_peft and self.args.should_save:
            note_base(Path(output_dir or self.args.output_dir), Path(self.args.output_dir), self.body.config)

    def _save_rng_state(self, output_dir: str) -> None:
        """The last file that every process writes. Only then may the main one finish, and drop old checkpoints."""
        super()._save_rng_state(output_dir)
        self.accelerator.wait_for_everyone()
