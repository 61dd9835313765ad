"""The training and validation data sets: ids, image paths and text. No image is opened here."""

import logging
from collections.abc import Sequence
from typing import Any

from datasets import Dataset

from cxrmate.data.cleaning import clean_report
from cxrmate.data.manifest import read_manifest
from cxrmate.data.study import Study

from .arguments import ReportArguments
from .rewording import SECTIONS, abnormal_findings, common_sentences, reworded

logger = logging.getLogger(__name__)


def load_datasets(args: ReportArguments) -> tuple[Dataset, Dataset | None]:
    """Validation reports are never cleaned, and are not read with `--eval_strategy no`."""
    studies = read_manifest(str(args.dataset))
    splits = {study.split for study in studies if study.split}

    def dataset(split: str, option: str, clean: bool = False, least: int = 0) -> Dataset:
        chosen = [study for study in studies if study.split == split or (not splits and option == "train_split")]
        rows = [_row(study, clean) for study in chosen]
        if least:
            common = common_sentences(rows, least)
            rows = [reworded(row, row["reference"], common.__contains__) for row in rows]
        if not (rows := [row for row in rows if joined(row)]):
            raise ValueError(
                f"{args.dataset}: no study with a report is in split {split!r} (its splits: "
                f"{', '.join(sorted(splits)) or 'none'}); set --{option}"
                + (" or --eval_strategy no" if option == "eval_split" else "")
            )
        if absent := [path for study in chosen for path in study.images if not path.is_file()]:
            raise ValueError(f"{args.dataset}: {len(absent)} images are missing, the first being {absent[0]}")
        logger.info("%s: %d studies; %d without a report left out", split, len(rows), len(chosen) - len(rows))
        return Dataset.from_list(rows)

    train = dataset(args.train_split, "train_split", args.clean_reports, args.reword_reports)
    return train, None if args.eval_strategy == "no" else dataset(args.eval_split, "eval_split")


def joined(report: dict[str, Any]) -> str:
    """Both sections as one text, which is what rewards and checkpoint selection score."""
    return " ".join(report[name] for name in SECTIONS if report[name])


def texts(dataset: Dataset) -> Sequence[str]:
    return [text for name in SECTIONS for text in dataset[name][:] if text]


def _row(study: Study, clean: bool) -> dict[str, Any]:
    report = {"findings": study.findings or "", "impression": study.impression or ""}
    row = {"study_id": study.study_id, "images": list(map(str, study.images)), "reference": joined(report)}
    if clean:
        report = {name: clean_report(text, lambda s: bool(abnormal_findings(s))) for name, text in report.items()}
    return row | report
