"""An output folder holds one run: its settings, its data's digest, its checkpoints and its model."""

import json
import shutil
from pathlib import Path
from typing import Any

import torch

from cxrmate.files.folders import draft_name
from cxrmate.files.locking import LOCK_FILE

from .arguments import ReportArguments
from .calibration import Calibration
from .selection import write_json

RUN_FILE = "run.json"
DATA_KEY, CALIBRATION_KEY = "data_digest", "start_calibration"
# These can change between two launches of one run.
INCIDENTAL = (
    *("local_rank", "output_dir", "run_name", "logging_dir", "resume_from_checkpoint", "disable_tqdm"),
    *("dataset", "cache_folder", "weights", DATA_KEY, CALIBRATION_KEY),
)


def starting_point(args: ReportArguments, digest: str) -> Path | None:
    """The checkpoint to resume from, if any. It refuses a folder that holds anything but this run."""
    folder, asked = Path(args.output_dir), str(args.resume_from_checkpoint or "")
    earlier = _read_run(folder)
    leftovers = LOCK_FILE, draft_name(folder / RUN_FILE).name
    if earlier is None and any(path.name not in leftovers for path in folder.glob("*")):
        raise ValueError(f"{folder} holds files that are not a training run's; choose a new --output_dir")
    last = max(filter(steps_taken, folder.glob("checkpoint-*")), key=steps_taken, default=None)
    has_results = last is not None or steps_taken(folder) > 0

    if asked.lower() not in ("", "true", "false"):
        checkpoint = Path(asked)
        if not steps_taken(checkpoint):
            raise ValueError(f"{asked}: not a whole checkpoint")
        if has_results and checkpoint.resolve().parent != folder.resolve():
            raise ValueError(f"{folder} holds another run than {asked}; choose another --output_dir")
    elif not has_results:
        return None
    elif last and (asked.lower() == "true" or (not asked and _essential(earlier or {}) == _settings(args))):
        checkpoint = last
    else:
        raise ValueError(
            f"{folder} holds another run or a finished model; choose another --output_dir"
            + (", or go on with --resume_from_checkpoint true" if last else "")
        )
    if (_read_run(checkpoint.parent) or {}).get(DATA_KEY, digest) != digest:
        raise ValueError(
            f"{args.dataset} is not the data that {checkpoint} was trained on, so that run cannot go on; "
            f"to train its model on this data, give --model {checkpoint} and another --output_dir"
        )
    return checkpoint


def record_run(args: ReportArguments, digest: str, checkpoint: Path | None, calibration: Calibration) -> Calibration:
    """Gives the calibration that the run began with. A resumed run keeps its best model, under the same metric."""
    folder = Path(args.output_dir)
    earlier = (_read_run(checkpoint.parent) if checkpoint else None) or {}
    start = earlier.get(CALIBRATION_KEY) or {name: values.tolist() for name, values in calibration.items()}
    if checkpoint is None or earlier.get("metric_for_best_model") != args.metric_for_best_model:
        for stale in folder.glob("best-*"):
            shutil.rmtree(stale)
    write_json(folder / RUN_FILE, _settings(args) | {DATA_KEY: digest, CALIBRATION_KEY: start})
    return {name: torch.tensor(values) for name, values in start.items()}


def steps_taken(folder: Path) -> int:
    """0 unless the checkpoint or model is whole: Trainer writes its state last."""
    try:
        return json.loads((folder / "trainer_state.json").read_bytes())["global_step"]
    except (OSError, ValueError):
        return 0


def _read_run(folder: Path) -> dict[str, Any] | None:
    try:
        run = json.loads((folder / RUN_FILE).read_bytes())
    except (OSError, ValueError):
        return None
    return run if isinstance(run, dict) and "train_split" in run else None


def _settings(args: ReportArguments) -> dict[str, Any]:
    return _essential(json.loads(args.to_json_string()) | {"keep_best": args.keep_best})


def _essential(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in INCIDENTAL}
