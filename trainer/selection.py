"""Keeps the best model of a run, which may be the one that it started from.

The best so far is the folder `best-STEP`. Its scores are written last, so a folder that has them is whole.
"""

import json
import logging
import shutil
from pathlib import Path
from typing import Any

from accelerate.utils import broadcast_object_list

from cxrmate.files.folders import replacing

from .validation import Scores

SCORES_FILE = "validation.json"
logger = logging.getLogger(__name__)


class Selection:
    def __init__(self, trainer: Any) -> None:
        self.trainer, self.args = trainer, trainer.args
        self.folder, self.metric = Path(self.args.output_dir), self.args.metric_for_best_model

    def best(self) -> dict[str, Any] | None:
        """Its `step` and `scores`, and the `start`'s scores if the run had a trained model to start from."""
        candidates = [json.loads(path.read_bytes()) for path in self.folder.glob(f"best-*/{SCORES_FILE}")]
        return max(candidates, key=lambda candidate: candidate["step"], default=None)

    def offer(self, step: int, scores: Scores) -> None:
        """Saves the trainer's present model if it beats the best. Every process calls this."""
        if self.metric not in scores:
            raise ValueError(f"--metric_for_best_model {self.metric}: this run has only {', '.join(sorted(scores))}")
        [best] = broadcast_object_list([self.best()])  # machines may not share a disk
        sign = 1 if self.args.greater_is_better else -1
        if best and (step <= best["step"] or not sign * scores[self.metric] > sign * best["scores"][self.metric]):
            return
        target = self.folder / f"best-{step}"
        self.trainer.save_model(str(target), _internal_call=True)
        if self.args.should_save:
            start = best["start"] if best else scores if step == 0 else None
            write_json(target / SCORES_FILE, {"step": step, "scores": scores, "start": start})
            for older in set(self.folder.glob("best-*")) - {target}:
                shutil.rmtree(older)
        self.trainer.accelerator.wait_for_everyone()

    def finish(self, last: Scores) -> None:
        """Makes the best model the run's, and shows what the run did."""
        best = self.best()
        assert best is not None
        shutil.copytree(self.folder / f"best-{best['step']}", self.folder, dirs_exist_ok=True)
        columns = {"before": best["start"], "after": best["scores"], "last step": last}
        logger.info("\n%s\n", _table({name: scores for name, scores in columns.items() if scores}))
        if best["step"]:
            logger.info("kept step %d, the best by %s on validation", best["step"], self.metric)
        else:
            logger.warning(
                "no checkpoint beat the starting model by %s on validation, so the start is kept unchanged; "
                "--load_best_model_at_end false would keep the last step",
                self.metric,
            )


def write_json(path: Path, content: Any) -> None:
    """Whole or not at all."""
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=1))


def _table(columns: dict[str, Scores]) -> str:
    names = list(columns["after"])
    width = max(map(len, ["validation", *names]))
    rows = [f"{'validation':{width}}" + "".join(f"{title:>11}" for title in columns)]
    rows += [f"{name:{width}}" + "".join(f"{scores[name]:11.3f}" for scores in columns.values()) for name in names]
    return "\n".join(rows)
