"""What both training stages share: collation, selection on generated reports, and whole checkpoints."""

from dataclasses import replace
from typing import Any

import torch
from accelerate.utils import gather_object
from torch.utils.data import DataLoader
from transformers import Trainer, TrainerCallback

from cxrmate.data.collation import Collator, Row
from cxrmate.metrics import load_metric

from .arguments import ReportArguments
from .image_cache import cache_images
from .studies import joined


class EpochTeller(TrainerCallback):
    """The collator's epoch is in shared memory, so data loader workers see it too."""

    def __init__(self, collator: Collator) -> None:
        self.collator = collator

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.collator.epoch.fill_(int(state.epoch or 0))


class ReportTrainer(Trainer):
    """Rows of its data sets have `study_id`, `images`, `findings`, `impression` and `reference` (the text to score)."""

    args: ReportArguments
    data_collator: Any

    def __init__(self, model: Any, processor: Any, args: ReportArguments, **kwargs: Any) -> None:
        if args.cache_images:
            cache_images(model.model.encoder)
        images = min(args.max_images, processor.max_images)
        self.collator = Collator(processor, images, args.augment, args.jitter, args.single_image_share, args.seed)
        self.eval_collator = replace(
            self.collator, augment=False, single_image_share=0, max_images=processor.max_images
        )
        super().__init__(model, args, data_collator=self.collator, processing_class=processor, **kwargs)
        self.add_callback(EpochTeller(self.collator))
        name = (args.metric_for_best_model or "loss").removeprefix("eval_")
        self.selection_metric = None if name == "loss" else load_metric(name, device=args.device)
        self.max_new_tokens = args.max_new_tokens or model.generation_config.max_new_tokens or 512

    def get_eval_dataloader(self, eval_dataset: Any = None) -> DataLoader:
        training, self.data_collator = self.data_collator, self.eval_collator
        try:
            return super().get_eval_dataloader(eval_dataset)
        finally:
            self.data_collator = training

    def evaluation_loop(
        self, dataloader: DataLoader, *args: Any, metric_key_prefix: str = "eval", **kwargs: Any
    ) -> Any:
        """Adds the selection metric, and the share of distinct reports, to the teacher-forcing loss."""
        kwargs["prediction_loss_only"] = True
        output = super().evaluation_loop(dataloader, *args, metric_key_prefix=metric_key_prefix, **kwargs)
        if self.selection_metric:
            written, references = zip(*self._write_reports(dataloader.dataset), strict=True)
            score = self.selection_metric.score(written, references)
            output.metrics[f"{metric_key_prefix}_{self.selection_metric.name}"] = score
            output.metrics[f"{metric_key_prefix}_distinct_reports"] = len(set(written)) / len(written)
        return output

    def _write_reports(self, dataset: Any) -> list[tuple[str, str]]:
        """Each study's generated report and its reference. The processes share the work."""
        options = {"max_new_tokens": self.max_new_tokens}
        if self.args.generation_num_beams:
            options["num_beams"] = self.args.generation_num_beams

        def collate(rows: list[Row]) -> tuple[dict[str, Any], list[str]]:
            return self.eval_collator.prompts(rows), [row["reference"] for row in rows]

        share = range(self.args.process_index, len(dataset), self.args.world_size)
        loader = DataLoader(
            dataset, self.args.eval_batch_size, sampler=share, collate_fn=collate, generator=torch.Generator()
        )
        pairs: list[tuple[str, str]] = []
        for inputs, references in loader:
            with self.accelerator.autocast():
                reports = self.processing_class.decode_reports(self.model.generate(**inputs, **options))
            pairs += zip(map(joined, reports), references, strict=True)
        return gather_object(pairs)

    def _save_rng_state(self, output_dir: str) -> None:
        """The last file that every process writes. Only then may the main one finish, and drop old checkpoints."""
        super()._save_rng_state(output_dir)
        self.accelerator.wait_for_everyone()
