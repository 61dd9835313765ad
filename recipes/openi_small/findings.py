"""The findings that openi-small knows, and Open-i's studies labelled with them."""

import re
from dataclasses import replace
from pathlib import Path

from cxrmate.data.manifest import read_manifest
from cxrmate.data.study import Study
from cxrmate.files.tables import read_rows
from cxrmate.metrics.labeller import ABNORMAL, stated_findings

# Findings that the labeller does not know, by the MeSH codes that Open-i's indexers gave each report.
CODED = {
    "Low Lung Volumes": r"Lung/hypoinflation",
    "Hyperinflation": r"Lung/hyperdistention|(^|;)(Pulmonary )?Emphysema|Chronic Obstructive",
    "Tortuous Aorta": r"Aorta[^;]*tortuous",
    "Spinal Degeneration": r"(Spine|Vertebrae)/degenerative|Spondylosis|Osteophyte",
    "Hernia": r"Hernia, Hiatal",
}
FINDINGS = (*ABNORMAL, *CODED)


def labelled_openi(folder: Path) -> list[Study]:
    """`folder` has a manifest studies.jsonl with splits, and indiana_reports.csv of Open-i's Kaggle form."""
    codes = {row["uid"]: row["mesh"] for _, row in read_rows(folder / "indiana_reports.csv", ["uid", "mesh"])}
    studies = []
    for study in read_manifest(folder / "studies.jsonl"):
        if study.report:
            labels = {name: name in stated_findings(study.report) for name in ABNORMAL}
            labels |= {name: bool(re.search(pattern, codes[study.study_id])) for name, pattern in CODED.items()}
            studies.append(replace(study, labels=labels))
    return studies
