"""A run from launch to saved model. Started again, it goes on from its last whole checkpoint."""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from accelerate.utils import broadcast_object_list
from huggingface_hub import HfApi

from cxrmate.files.locking import hold_folder

from .arguments import ReportArguments
from .lora import adapted, keep_base
from .run_folder import record_run, starting_point, steps_taken
from .starting import starting_model
from .studies import make_examples, read_data

logger = logging.getLogger(__name__)


def run(kind: Callable[..., Any], args: ReportArguments) -> None:
    """`kind` is the trainer's class."""
    folder, data = Path(args.output_dir), read_data(args)
    digest = data.digest()
    with hold_folder(folder) if args.should_save else nullcontext():
        checkpoint = starting_point(args, digest)
        model, processor = starting_model(args, checkpoint, data)
        train = make_examples(data.train, data, model.config, args.clean_reports)
        validation = make_examples(data.validation, data, model.config) or None
        if args.use_peft:
            model = adapted(model, args, checkpoint)
        trainer = kind(model, processor, args, train_dataset=train, eval_dataset=validation)
        trainer.accelerator.wait_for_everyone()
        recorded = record_run(args, digest, checkpoint, trainer.start_calibration) if args.should_save else None
        if args.use_peft and args.should_save:
            keep_base(model, processor, folder, checkpoint)
        [trainer.start_calibration] = broadcast_object_list([recorded])
        _train(trainer, checkpoint, _description(args, train))
    logger.info("saved the model in %s", folder)


def _train(trainer: Any, checkpoint: Path | None, description: str) -> None:
    args, selection = trainer.args, trainer.selection
    if checkpoint:
        logger.info("resuming from %s", checkpoint)
        if 0 < args.max_steps <= steps_taken(checkpoint):
            args.max_steps, args.num_train_epochs = -1, 0  # Trainer would take a step before it saw that it was done
    else:
        if selection and args.model:
            trainer.evaluate()
        trainer.body.config.training_data.append(description)
    trainer.train(str(checkpoint) if checkpoint else None)

    if trainer.eval_dataset and (trainer.last_scores or [None])[0] != trainer.state.global_step:
        trainer.evaluate()
    if not selection:
        trainer.save_model()
    elif args.should_save:
        selection.finish(trainer.last_scores[1])
        if args.push_to_hub:  # Trainer's own push would save the last model first
            left_out = ["checkpoint-*", "best-*", "_*", ".*"]
            HfApi(token=args.hub_token).upload_folder(
                repo_id=trainer.hub_model_id, folder_path=args.output_dir, ignore_patterns=left_out
            )
    trainer.save_state()
    trainer.accelerator.end_training()


def _description(args: ReportArguments, examples: list[Any]) -> str:
    """For the model's card. The data's path could name a person, so only a name that was given stands in it."""
    stage = "EAST" if hasattr(args, "reward") else "teacher forcing" if any(e.reference for e in examples) else "labels"
    return f"{args.dataset_name or 'a data set that was not named'} ({len(examples):,} studies; {stage})"
