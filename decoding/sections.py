"""A report's sections. It imports no library, so that the command line can use it without loading torch."""

from collections.abc import Mapping
from typing import Any

SECTIONS = ("findings", "impression")
SECTION_CHOICES = ("both", *SECTIONS)  # what a caller can ask a model to write


def join_sections(findings: str | None, impression: str | None) -> str:
    """The whole report, as rewards and label metrics read it.

    A space joins the sections. Findings without a final stop get a blank line instead, or their last negation would
    reach into the impression.
    """
    if not (findings and impression):
        return findings or impression or ""
    return findings + (" " if findings.endswith((".", "!", "?")) else "\n\n") + impression


def report_text(report: Mapping[str, Any]) -> str:
    return join_sections(report["findings"], report["impression"])
