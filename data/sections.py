"""Findings, impression and indication from a free-text report."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .footers import without_footer

FINDINGS = r"FINDINGS?"
IMPRESSION = r"(?:FINDINGS? ?(?:AND|&|/) ?)?IMPRESSIONS?|CONCLUSIONS?|OPINION"
INDICATION = (
    r"(?:CLINICAL |PATIENT )?(?:HISTORY|INDICATIONS?|INFORMATION)|CLINICAL (?:FINDINGS?|DETAILS|DATA)"
    r"|REASON FOR [A-Z ]{1,20}"
)
OTHERS = (
    r"COMPARISONS?(?: (?:EXAM|STUDY|FILM)S?)?|REFERENCE EXAM(?:INATION)?|TECHNIQUE|(?:TYPE OF )?EXAM(?:INATION)?|STUDY"
    r"|PROCEDURE|RECOMMENDATION(?:S|\(S\))?|NOTIFICATIONS?|ADDENDUM|WET READ|SUMMARY|COMMENTS?"
)
NAMES = rf"(?:{IMPRESSION}|{FINDINGS}|{INDICATION}|{OTHERS})"
# Only these end a section. Any other heading, such as LUNGS:, is part of its text.
KNOWN_HEADING = re.compile(
    rf"(?:^|(?<=[.!?])) ?(?i:({NAMES})) ?:"  # in any case, where a line or a sentence begins
    rf"|(?<= )((?i:CLINICAL) FINDINGS?|{IMPRESSION}|{FINDINGS}):"  # in capitals, anywhere
    rf"|^ ?({NAMES}) ?$",  # in capitals, alone on a line
    re.MULTILINE,
)
MIMIC_HEADING = re.compile(r"^([A-Z ()/,-]+):", re.MULTILINE)
VIEW = re.compile(
    r"CHEST|PORTABLE|RIBS|FRONTAL|BONE WINDOW|(?:PA|AP) AND LAT|LATERAL AND (?:PA|AP)|(?:PA|AP|LATERAL|ONE|TWO) VIEW"
)
FINAL_REPORT = re.compile(r"^ ?FINAL REPORT ?$", re.MULTILINE)  # MIMIC-CXR puts drafts and addenda above it
RULE = re.compile(r"^ ?[-_=*]{5,} ?$", re.MULTILINE)


class Sections(NamedTuple):
    """Each on one line, without any footer. One that the report lacks is ""."""

    findings: str
    impression: str
    indication: str  # with the history


def own_text(section: str) -> str:
    """On one line, and without any footer."""
    return " ".join(without_footer(section).split())


def join_indications(texts: Iterable[str]) -> str:
    """An indication and a history as one text, without repeats."""
    return " ".join(dict.fromkeys(filter(None, texts)))


def split_sections(report: str) -> Sections:
    """For any hospital's report. Sections of one name are joined."""
    report = _final_text(report)
    lower_case = report.islower()  # else a word in lower case is part of a sentence that was wrapped
    headings = [found for found in KNOWN_HEADING.finditer(report) if lower_case or not found[0].islower()]
    parts: dict[str | None, list[str]] = {name: [] for name in (*Sections._fields, None)}
    views = _under_views(report[: headings[0].start()] if headings else report)
    for heading, text in _under(headings, report):
        name = _known_section(heading)
        if name not in ("findings", "impression") and (under_views := _under_views(text)):
            views += under_views
            text = text[: _view_headings(text)[0].start()]
        parts[name].append(own_text(text))
    findings, impression = (" ".join(filter(None, parts[name])) for name in ("findings", "impression"))
    return Sections(findings or " ".join(views), impression, join_indications(parts["indication"]))


def split_mimic_sections(report: str) -> Sections:
    """By the rules of MIMIC-CXR's own parser: any heading ends a section, and the last of one name counts."""
    report = _final_text(report)
    last: dict[str | None, str] = {}
    indications = []
    for heading, text in _under(list(MIMIC_HEADING.finditer(report)), report):
        name, text = _mimic_section(heading), own_text(text)
        if name == "indication":
            indications.append(text)
        elif text:  # a heading with nothing under it is a title
            last[name] = text
    return Sections(last.get("findings", ""), last.get("impression", ""), join_indications(indications))


def _final_text(report: str) -> str:
    """With single spaces and plain line ends, and without ruled lines."""
    report = re.sub(r"[^\S\n]+", " ", "\n".join(report.splitlines()))
    return RULE.sub("", FINAL_REPORT.split(report)[-1])


def _under(headings: list[re.Match[str]], report: str) -> Iterator[tuple[str, str]]:
    """Each heading's name, in capitals, and the text up to the next."""
    ends = [*(heading.start() for heading in headings[1:]), len(report)]
    for heading, end in zip(headings, ends, strict=False):
        yield next(filter(None, heading.groups())).strip().upper(), report[heading.end() : end]


def _view_headings(text: str) -> list[re.Match[str]]:
    """Such as `CHEST, TWO VIEWS:`."""
    return [found for found in MIMIC_HEADING.finditer(text) if VIEW.search(found[1])]


def _under_views(text: str) -> list[str]:
    texts = (own_text(under) for _, under in _under(_view_headings(text), text))
    return list(filter(None, texts))


def _known_section(heading: str) -> str | None:
    patterns = {"findings": FINDINGS, "impression": IMPRESSION, "indication": INDICATION}
    return next((name for name, pattern in patterns.items() if re.fullmatch(pattern, heading)), None)


def _mimic_section(heading: str) -> str | None:
    if known := _known_section(heading):
        return known
    for word, name in (("IMPRESSION", "impression"), ("FINDINGS", "findings"), ("HISTORY", "indication")):
        if word in heading:
            return name
    is_view = VIEW.search(heading) and "COMPARISON" not in heading and "ADDENDUM" not in heading
    return "findings" if is_view else None
