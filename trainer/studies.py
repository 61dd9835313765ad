"""The studies to train on and to validate on. No image is opened here."""

import hashlib
import json
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cxrmate.data.collation import Example
from cxrmate.data.labels import label_states
from cxrmate.data.manifest import read_manifest, warn_of_blank_splits
from cxrmate.data.priors import leaks, prior_studies
from cxrmate.data.study import Study
from cxrmate.decoding.sections import SECTIONS
from cxrmate.inference.settings import images_digest
from cxrmate.metrics.labeller import LABELS, stated_findings
from cxrmate.metrics.language import is_english, mostly, require_english

from .arguments import ReportArguments
from .cleaning import clean_report

HELD_OUT_SHARE, MOST_HELD_OUT = 0.2, 1000  # of the training studies, when there is no validation split
MOST_DIGESTED = 2000  # studies whose images' content, and not only their size, enters the digest
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Data:
    train: list[Study]
    validation: list[Study]
    manifest: list[Study]  # the whole, in which priors are found

    def texts(self, studies: Sequence[Study]) -> Iterator[str]:
        return (text for study in studies for name in SECTIONS if (text := getattr(study, name)))

    def digest(self) -> str:
        """Changes with what a run would learn, and not with where its files lie."""
        digest, studies = hashlib.sha256(), self.train + self.validation
        for number, study in enumerate(studies):
            texts = [study.findings, study.impression, study.indication, study.prior, study.labels, study.extra]
            sizes = [path.stat().st_size for path in study.images]
            sampled = number % math.ceil(len(studies) / MOST_DIGESTED) == 0
            content = images_digest(list(map(str, study.images))) if sampled else None
            digest.update(json.dumps([study.study_id, number < len(self.train), texts, sizes, content]).encode())
        return digest.hexdigest()[:16]


def read_data(args: ReportArguments) -> Data:
    """A manifest without splits is all training data. With `--eval_strategy no`, nothing is for validation."""
    studies = read_manifest(str(args.dataset))
    splits = {study.split for study in studies if study.split}
    warn_of_blank_splits(studies, str(args.dataset))

    def usable(split: str, option: str) -> list[Study]:
        chosen = [study for study in studies if study.split == split.lower() or not splits]
        kept = [study for study in chosen if study.report or study.labels]
        if not kept:
            raise ValueError(
                f"{args.dataset}: no study with a report or labels is in split {split!r} (its splits: "
                f"{', '.join(sorted(splits)) or 'none'}); set --{option}"
            )
        if absent := [path for study in kept for path in study.images if not path.is_file()]:
            raise ValueError(f"{args.dataset}: {len(absent)} images are missing, the first being {absent[0]}")
        logger.info("%s: %d studies; %d without a report or labels left out", split, len(kept), len(chosen) - len(kept))
        return kept

    train, validation = usable(args.train_split, "train_split"), list[Study]()
    if args.eval_strategy != "no":
        if args.eval_split or ("validation" in splits and args.train_split.lower() != "validation"):
            if not splits:
                raise ValueError(f"{args.dataset}: it has no splits, so leave out --eval_split")
            validation = usable(args.eval_split or "validation", "eval_split")
        else:
            train, validation = hold_out(train, args.seed)
            logger.info("there is no validation split, so %d studies are held out, by patient", len(validation))
    return Data(train, validation, studies)


def hold_out(studies: list[Study], seed: int) -> tuple[list[Study], list[Study]]:
    """The studies to train on, and those held out. A patient, or a chain of priors, is whole in one or the other."""
    by_id, groups = {study.study_id: study for study in studies}, dict[str, list[Study]]()
    for study in studies:
        first, met = study, {study.study_id}
        while not first.patient and first.prior in by_id and first.prior not in met:
            first = by_id[first.prior]
            met.add(first.study_id)
        groups.setdefault(first.patient or f"study {first.study_id}", []).append(study)
    if len(groups) < 2:
        raise ValueError("all the studies are one patient's, so none can be held out; give --eval_strategy no")
    wanted, held = min(HELD_OUT_SHARE * len(studies), MOST_HELD_OUT), set[str]()
    for patient in sorted(groups, key=lambda name: hashlib.sha256(f"{seed} {name}".encode()).digest())[:-1]:
        if len(held) < wanted:
            held.update(study.study_id for study in groups[patient])
    return [s for s in studies if s.study_id not in held], [s for s in studies if s.study_id in held]


def make_examples(studies: list[Study], data: Data, config: Any, clean: bool = False) -> list[Example]:
    """What a model of this config can learn from: reports, and for a finding head also studies with labels alone."""
    reports = [study.report for study in studies if study.report]
    if clean:
        require_english("--clean_reports", reports)
    labelled = bool(config.finding_labels) and mostly(is_english, reports)
    priors = _priors(studies, data) if "prior" in config.context else {}
    examples = []
    for study in studies:
        present = _known_findings(study, config.finding_labels, labelled)
        sections = {name: clean_report(getattr(study, name) or "") for name in SECTIONS if clean}
        target = replace(study, **sections)  # type: ignore[arg-type]
        if target.report or present:
            examples.append(Example(target, study.report, present, priors.get(study.study_id)))
    if left_out := len(studies) - len(examples):
        logger.info("%d studies are left out: they have no report, and no label that this model has", left_out)
    if studies and not examples:
        raise ValueError("no study has a report, and this model has no finding head that could learn their labels")
    return examples


def _priors(studies: list[Study], data: Data) -> dict[str, Study]:
    """Training never shows the model a held-out study, even as a prior."""
    known = prior_studies(data.manifest)
    pairs = [(study, known[study.study_id]) for study in studies if study.study_id in known]
    priors = {study.study_id: prior for study, prior in pairs if not leaks(study, prior)}
    if len(priors) < len(pairs):
        logger.info("%d training studies lose their prior, which is in a held-out split", len(pairs) - len(priors))
    if absent := [path for prior in priors.values() for path in prior.images if not path.is_file()]:
        raise ValueError(f"{len(absent)} images of prior studies are missing, the first being {absent[0]}")
    return priors


def _known_findings(study: Study, names: Sequence[str], labelled: bool) -> dict[str, bool]:
    """From the manifest's labels, and else from the labeller."""
    states = label_states(study.labels or {}, names)
    if labelled and study.report:
        stated = stated_findings(study.report)
        read = label_states({label: label in stated for label in LABELS}, names)
        states = [theirs if ours is None else ours for ours, theirs in zip(states, read, strict=True)]
    return {name: state for name, state in zip(names, states, strict=True) if state is not None}
