"""What the reports are like, whatever they score: how many differ, are empty or cut, or show a fault of their own."""

from collections.abc import Sequence
from typing import Any

from cxrmate.data.study import Study
from cxrmate.metrics.faults import comparisons, contradictions, loops
from cxrmate.metrics.text import has_words, normalise

from .corpus import Corpus
from .joining import text_of

# Each fault, and the key of its share in the result.
SHARES = {
    "loop": "looping_share",
    "cut": "cut_share",
    "empty": "empty_share",
    "contradiction": "contradiction_share",
    "invented comparison": "invented_comparison_share",
}
ROLES = "predictions", "compared"
Faults = frozenset[str]


class Texts:
    """The faults of every report, by role and section."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.systems = corpus, dict(zip(ROLES, corpus.systems, strict=False))
        self.reports = {
            role: [system.studies[study.study_id] for study in corpus.studies] for role, system in self.systems.items()
        } | {"references": corpus.studies}
        self.english = {role: system not in corpus.foreign for role, system in self.systems.items()}
        self.english["references"] = corpus.english_references
        self.faults: dict[str, dict[str, list[Faults]]] = {
            role: {name: [] for name in (*corpus.whole, "both")} for role in self.reports
        }
        self._kept: dict[Faults, Faults] = {}  # one object for each combination

    def take(self, places: range) -> None:
        """Reads the reports of the studies at `places`, which must follow those of the last call."""
        for role, by_section in self.faults.items():
            for at in places:
                apart = {name: self._faults(role, at, name) for name in self.corpus.whole}
                for name, faults in (apart | {"both": self._joined(role, at, list(apart.values()))}).items():
                    by_section[name].append(self._kept.setdefault(faults, faults))

    def _faults(self, role: str, at: int, section: str) -> Faults:
        report, system = self.reports[role][at], self.systems.get(role)
        text, english = text_of(report, [section]), self.english[role]
        checks = {
            "loop": loops(text),
            "cut": system and report.study_id in (system.cut or ()),
            "empty": not has_words(text),
            "contradiction": english and contradictions(text),
            "invented comparison": english and self._had_no_prior(role, at) and comparisons(text),
        }
        return frozenset(name for name, found in checks.items() if found)

    def _joined(self, role: str, at: int, apart: Sequence[Faults]) -> Faults:
        """An impression that repeats the findings is not a loop, but one that denies them is a contradiction."""
        faults = frozenset().union(*apart)
        if not all("empty" in each for each in apart):
            faults -= {"empty"}
        if self.english[role] and contradictions(text_of(self.reports[role][at], self.corpus.whole)):
            faults |= {"contradiction"}
        return faults

    def _had_no_prior(self, role: str, at: int) -> bool:
        """Radiologists have earlier studies at hand, whatever the manifest lists."""
        return role != "references" and not (self.reports[role][at].prior or self.corpus.studies[at].prior)

    def describe(self, name: str, places: Sequence[int]) -> dict[str, Any]:
        """Counts and shares for one section, or for `both`, over the studies at `places`. None is not known."""
        described: dict[str, Any] = {"studies": len(places)}
        for role, reports in self.reports.items():
            sections = self.corpus.whole if name == "both" else [name]
            distinct = _count_distinct([reports[at] for at in places], sections)
            if not distinct and role == "references":
                continue
            system, english = self.systems.get(role), self.english[role]
            out_of = dict.fromkeys(SHARES, len(places)) | {
                "cut": len(places) if system and system.cut is not None else 0,
                "contradiction": len(places) if english else 0,
                "invented comparison": sum(self._had_no_prior(role, at) for at in places) if english else 0,
            }
            faults = [self.faults[role][name][at] for at in places]
            described[role] = {"distinct": distinct, "distinct_share": distinct / len(places)} | {
                key: sum(fault in each for each in faults) / out_of[fault] if out_of[fault] else None
                for fault, key in SHARES.items()
            }
        return described


def _count_distinct(reports: Sequence[Study], sections: Sequence[str]) -> int:
    return len(set(map(normalise, {text_of(report, sections) for report in reports})) - {""})
