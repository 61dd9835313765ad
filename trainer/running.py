"""A run from launch to saved model. Started again, it goes on from its last whole checkpoint."""

import json
import logging
from pathlib import Path
from typing import Any

from .arguments import ReportArguments

RUN_FILE = "run.json"
# These can change between two launches of one run.
INCIDENTAL = ("local_rank", "output_dir", "run_name", "logging_dir", "resume_from_checkpoint", "disable_tqdm")
logger = logging.getLogger(__name__)


def starting_point(args: ReportArguments) -> Path | None:
    """The checkpoint to resume from, if any. It refuses a folder that holds another run or a finished model."""
    folder, asked = Path(args.output_dir), str(args.resume_from_checkpoint or "")
    if asked and asked.lower() not in ("true", "false"):
        if not _steps_taken(Path(asked)):
            raise ValueError(f"{asked}: not a whole checkpoint")
        return Path(asked)
    checkpoints = [path for path in folder.glob("checkpoint-*") if path.name[11:].isdigit() and _steps_taken(path)]
    last = max(checkpoints, key=lambda path: int(path.name[11:]), default=None)
    if last is None and not (folder / "config.json").exists():
        return None
    if asked.lower() == "true" and last:
        return last
    earlier = json.loads((folder / RUN_FILE).read_bytes()) if (folder / RUN_FILE).exists() else {}
    if earlier != _settings(args) or asked or (last is None and _steps_taken(folder)):
        raise ValueError(
            f"{folder} holds another run or a finished model; choose another --output_dir"
            + (", or go on with --resume_from_checkpoint true" if last else "")
        )
    return last


def train(trainer: Any, checkpoint: Path | None) -> None:
    args = trainer.args
    trainer.accelerator.wait_for_everyone()
    if args.should_save:
        draft = Path(args.output_dir, f"{RUN_FILE}.partial")
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps(_settings(args), indent=1))
        draft.replace(draft.with_name(RUN_FILE))
    if checkpoint:
        logger.info("resuming from %s", checkpoint)
        if 0 < args.max_steps <= _steps_taken(checkpoint):
            args.max_steps, args.num_train_epochs = -1, 0  # Trainer would take a step before it saw that it was done
    trainer.train(str(checkpoint) if checkpoint else None)
    trainer.save_model()
    trainer.save_state()
    trainer.accelerator.end_training()
    logger.info("saved the model in %s", args.output_dir)


def _settings(args: ReportArguments) -> dict[str, Any]:
    return {name: value for name, value in json.loads(args.to_json_string()).items() if name not in INCIDENTAL}


def _steps_taken(folder: Path) -> int:
    """0 unless the checkpoint or model is whole: Trainer writes its state last."""
    try:
        return json.loads((folder / "trainer_state.json").read_bytes())["global_step"]
    except (OSError, ValueError):
        return 0
