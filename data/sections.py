"""Findings and impression from a free-text report."""

import re

FINDINGS = r"FINDINGS?(?: ?(?:AND|&|/) ?IMPRESSIONS?)?"
IMPRESSION = r"IMPRESSIONS?|CONCLUSIONS?|OPINION"
# Only these end a section. Any other heading, such as LUNGS: or PA AND LATERAL VIEWS:, is part of its text.
OTHERS = (
    r"(?:CLINICAL |PATIENT )?(?:HISTORY|INDICATIONS?|INFORMATION)|COMPARISONS?(?: (?:EXAM|STUDY|FILM)S?)?|TECHNIQUE"
    r"|(?:TYPE OF )?EXAM(?:INATION)?|STUDY|PROCEDURE|REASON FOR [A-Z ]{1,20}|RECOMMENDATION(?:S|\(S\))?|NOTIFICATIONS?"
    r"|ADDENDUM|WET READ|SUMMARY|COMMENTS?|ACCESSION(?: NUMBER)?|(?:ELECTRONICALLY )?(?:SIGNED|DICTATED)(?: BY)?"
)
NAMES = rf"(?:{FINDINGS}|{IMPRESSION}|{OTHERS})"
HEADING = re.compile(
    rf"(?:^|(?<=[.!?]))[ \t]*(?i:({NAMES}))[ \t]*:"  # in any case, where a line or a sentence begins
    rf"|(?<=[ \t])({FINDINGS}|{IMPRESSION}):"  # in capitals, anywhere
    rf"|^[ \t]*({NAMES})[ \t]*$",  # in capitals, alone on a line
    re.MULTILINE,
)
FINAL_REPORT = re.compile(r"^[ \t]*FINAL REPORT[ \t]*$", re.MULTILINE)  # MIMIC-CXR puts drafts and addenda above it


def unwrap(text: str) -> str:
    return " ".join(text.split())


def split_sections(report: str) -> tuple[str, str]:
    """The findings and the impression, each on one line. A section without a heading is ""."""
    report = FINAL_REPORT.split(re.sub(r"[ \t]+", " ", report.replace("\r\n", "\n")))[-1]
    lower_case = report.islower()  # else a word in lower case is part of a sentence that was wrapped
    headings = [found for found in HEADING.finditer(report) if lower_case or not found[0].islower()]
    findings: list[str] = []
    impression: list[str] = []
    for heading, end in zip(headings, [*(h.start() for h in headings[1:]), len(report)], strict=False):
        name = next(filter(None, heading.groups())).upper()
        for pattern, parts in ((FINDINGS, findings), (IMPRESSION, impression)):
            if re.fullmatch(pattern, name):
                parts.append(report[heading.end() : end])
    return unwrap(" ".join(findings)), unwrap(" ".join(impression))
