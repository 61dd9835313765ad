"""Writes the later stages' manifests and vocabulary: make_reports.py OPENI FOLDER

reports.jsonl is in shared wording, with the reports as they were written in other columns. Each training study comes
once as it is, and once with other findings, so that the decoder meets combinations that Open-i is too healthy to have.

mixed.jsonl has those studies with the usual normal statements in place of their own, and then reports made of single
sentences from different studies. The decoder writes the first kind, which is far likelier, but it learns to follow its
prompt in any words. Without that, fine-tuning makes it deaf to the prompt.
"""

import json
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from findings import FINDINGS, labelled_openi
from wording import Wording, is_normal

from cxrmate.data.study import Study
from cxrmate.data.vocabulary import train_vocabulary
from cxrmate.decoding.sections import SECTIONS
from cxrmate.metrics.faults import contradictions
from cxrmate.metrics.labeller import ABNORMAL, label_report
from cxrmate.trainer.cleaning import abnormal_findings, cleaned_sentences

VOCABULARY = 1500  # trained on the reports as they were written, so that fine-tuning finds the usual words in it
MOST_ADDED = 4
VARIED_TURNS = 3


def shared(studies: list[Study], wording: Wording, statements: str | None = None) -> Iterator[dict[str, Any]]:
    """With `statements`, those stand for each study's own normal ones."""
    train, rng = [study for study in studies if study.split == "train"], random.Random(0)
    for study in studies:
        row = {"images": list(map(str, study.images)), "split": study.split}
        row |= {"written_findings": study.findings, "written_impression": study.impression}
        versions = {study.study_id: _present(study)}
        if study.split == "train":
            others = _present(rng.choice(train)).union(rng.sample(FINDINGS, rng.randint(0, MOST_ADDED)))
            versions[f"{study.study_id} with other findings"] = others
        for study_id, present in versions.items():
            labels = {name: name in present for name in FINDINGS}
            report = wording.report(replace(study, findings=statements or study.findings), present)
            yield {"study_id": study_id, **row, **report, "labels": labels}


def varied(studies: list[Study], rng: random.Random) -> Iterator[dict[str, Any]]:
    """Reports of the radiologists' own sentences, each taken from another report and put in any order."""
    stating, normal = defaultdict(list), {name: list[str]() for name in SECTIONS}
    for name, study in product(SECTIONS, studies):
        for sentence in cleaned_sentences(getattr(study, name) or ""):
            for finding in abnormal_findings(sentence):
                stating[finding].append(sentence)
            normal[name] += [sentence] * is_normal(sentence)
    for turn, study in product(range(VARIED_TURNS), studies):
        chosen = rng.sample(ABNORMAL, rng.randint(0, MOST_ADDED - 1))
        said = {name: [rng.choice(stating[finding]) for finding in chosen] for name in SECTIONS}
        present = abnormal_findings(" ".join(said["findings"]))
        said["impression"] = [s for s in said["impression"] if abnormal_findings(s) <= present]
        own = [
            s for s in filter(is_normal, cleaned_sentences(study.findings or "")) if present.isdisjoint(label_report(s))
        ]
        findings = [s for s in own if not contradictions(" ".join([*said["findings"], s]))]
        for sentence in said["findings"]:
            findings.insert(rng.randint(0, len(findings)), sentence)
        yield {
            "study_id": f"{study.study_id} varied {turn}",
            "images": list(map(str, study.images)),
            "split": "train",
            "findings": " ".join(findings),
            "impression": " ".join(said["impression"] or rng.sample(normal["impression"], not present)),
            "labels": {name: name in present for name in FINDINGS},
        }


def _present(study: Study) -> frozenset[str]:
    return frozenset(name for name, state in (study.labels or {}).items() if state)


if __name__ == "__main__":
    openi, folder = map(Path, sys.argv[1:])
    studies = labelled_openi(openi.resolve())
    train, rng = [study for study in studies if study.split == "train"], random.Random(0)
    train_vocabulary([study.report.replace("XXXX", "") for study in train], VOCABULARY).save_pretrained(
        folder / "vocabulary"
    )
    wording = Wording(train)
    usual = list(shared(studies, wording, wording.usual_statements(rng)))
    for name, rows in (("reports", shared(studies, wording)), ("mixed", [*usual, *varied(train, rng)])):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
