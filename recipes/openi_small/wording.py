"""Reports in wording that many of Open-i's training reports share, chosen by counting.

A model that learns from a few thousand reports recites their rare sentences, which are other patients'. It also copies
their sides, sizes and places, which it cannot see. So a finding is said in the commonest words that have none of
those, and each normal statement becomes the nearest common one.
"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from statistics import fmean

from findings import CODED, FINDINGS
from reciting import Recitation

from cxrmate.data.study import Study
from cxrmate.decoding.sections import SECTIONS
from cxrmate.metrics import load_metric
from cxrmate.metrics.faults import AIRSPACE, contradictions
from cxrmate.metrics.labeller import ABNORMAL, label_report
from cxrmate.trainer.cleaning import abnormal_findings, cleaned_sentences

LEAST_NORMAL, LEAST_ABNORMAL = 10, 4  # how many reports must share a normal statement, and a finding's words
IMPRESSIONS = 10  # how many normal ones there are
MOST_CHANGES = 3  # of a report's normal statements, so that it recites no one
COMPARED_REPORTS, RECITING_COSTS = 200, (0, 0.002, 0.01, 1)  # of a recited run, in each round of the search
LEAST_PRECISION = 0.8  # a sentence states a coded finding if this share of its reports have that code
LEAST_OVERLAP = 0.4  # of the words of a normal statement and of the common one that stands for it
# Findings stand in this order before the normal statements, and the rest after them.
FIRST = (
    *("Support Devices", "Cardiomegaly", "Low Lung Volumes", "Hyperinflation", "Lung Lesion", "Lung Opacity"),
    *("Consolidation", "Pneumonia", "Atelectasis", "Edema", "Pleural Effusion", "Pneumothorax", "Pleural Other"),
)
ORGANS = ("pulmonary", "airspace", "pleural")  # the only qualifiers that claim nothing more than the finding

DETAIL = re.compile(
    r"\b(?:(?:left|right)(?:[- ]sided)?|small|tiny"
    r"|(?:bilateral|mild|moderate|minimal|slight|severe|marked)(?:ly)?)\b ?",
    re.IGNORECASE,
)
PLACE = re.compile(
    r"\b(?:\w*bas(?:e|al|ilar)s?|\w*apical|apex|apices|lobes?|upper|lower|mid\w*|\d\w*|old|borderline)\b", re.IGNORECASE
)
NORMAL = re.compile(
    r"\b(?:no|not|normal(?:ly)?|clear|unremarkable|intact|negative|free|without|midline)\b", re.IGNORECASE
)
# What a normal statement may not speak of beside a finding, even where the two would not strictly contradict.
SUBJECTS = {
    **dict.fromkeys(
        (*AIRSPACE, "Edema", "Lung Lesion"), r"lung|air ?space|consolidat|infiltrat|opacit|pneumonia|vascul"
    ),
    "Cardiomegaly": r"heart|cardi(?!opulm)",
    "Pleural Other": r"pleural space",
    "Fracture": r"\bbon|osseous|skelet",
    "Spinal Degeneration": r"^(?!.*acute).*(\bbon|osseous|skelet)",
    **dict.fromkeys(("Low Lung Volumes", "Hyperinflation"), r"inflat|expan"),
}
FUNCTION_WORDS = {"a", "an", "the", "of", "or", "and", "with", "is", "are", "to", "in", "for", "no", "there"}


class Wording:
    def __init__(self, studies: Sequence[Study]) -> None:
        self.studies, self.recites = studies, Recitation(study.report for study in studies)
        self.sharing: dict[str, dict[str, list[Study]]] = {name: defaultdict(list) for name in SECTIONS}
        for study in studies:
            for name in SECTIONS:
                for sentence in dict.fromkeys(_sentences(getattr(study, name))):
                    self.sharing[name][sentence].append(study)
        self.normal = {
            name: [s for s in _commonest(shared, LEAST_NORMAL) if is_normal(s) and _is_verbatim(s, shared[s])]
            for name, shared in self.sharing.items()
        }
        del self.normal["impression"][IMPRESSIONS:]
        self.said = {name: {finding: self._say(finding, name) for finding in FINDINGS} for name in SECTIONS}

    def report(self, study: Study, present: frozenset[str]) -> dict[str, str]:
        """The study's report with the findings `present`, and those of its normal statements that agree with them."""
        first, last = [name for name in FIRST if name in present], sorted(present.difference(FIRST))
        long, short = self.said["findings"], self.said["impression"]
        impression = [short[name] for name in first + last if name in ABNORMAL]
        if not present.intersection(ABNORMAL) - {"Support Devices"}:
            impression = self._normal(study, "impression", present)[:1]
        before, after = [long[name] for name in first], [long[name] for name in last]

        def faults(run: list[str]) -> int:
            return self.recites(" ".join([*before, *run, *after, *impression])) + repeated_denials(run)

        normal = self._normal(study, "findings", present)
        for _ in range(MOST_CHANGES):
            if faults(normal):
                normal = min(self._variants(normal, present), key=faults)
        return {"findings": " ".join([*before, *normal, *after]), "impression": " ".join(impression)}

    def usual_statements(self, rng: random.Random) -> str:
        """The run of normal statements that is most like the findings of a sample of reports, by ROUGE-L.

        From the commonest on the heart, the lungs and the pleura, a search changes one statement at a time.
        """
        metric, pool = load_metric("rouge-l"), self.normal["findings"]
        references = rng.sample([study.findings for study in self.studies if study.findings], COMPARED_REPORTS)

        def likeness(run: list[str], cost: float) -> float:
            repeats = len(set(run)) < len(run) or repeated_denials(run)
            recited = self.recites(" ".join([*run, self.normal["impression"][0]]))
            return -1 if repeats else metric.score([" ".join(run)] * len(references), references) - cost * recited

        best = [next(sentence for sentence in pool if word in sentence) for word in ("heart", "lungs", "effusion")]
        for cost in RECITING_COSTS:
            for place in range(len(best) + 1):
                changed = [[*best[:place], new, *best[place + gone :]] for new in pool for gone in (0, 1)]
                best = max([best, *changed], key=partial(likeness, cost=cost))
        return " ".join(best)

    def _variants(self, run: list[str], present: frozenset[str]) -> Iterator[list[str]]:
        """The run itself; then with one statement in other words; then without one."""
        yield run
        allowed = self._allowed("findings", present)
        for place, old in enumerate(run):
            for new in sorted(allowed, key=lambda sentence: -_overlap(sentence, old)):
                if _overlap(new, old) >= LEAST_OVERLAP and new not in run:
                    yield [*run[:place], new, *run[place + 1 :]]
        yield from ([*run[:place], *run[place + 1 :]] for place in range(len(run)) if len(run) > 1)

    def _allowed(self, section: str, present: frozenset[str]) -> list[str]:
        return [sentence for sentence in self.normal[section] if all(self._agrees(sentence, name) for name in present)]

    def _normal(self, study: Study, section: str, present: frozenset[str]) -> list[str]:
        allowed = self._allowed(section, present)
        kept: list[str] = []
        for sentence in filter(is_normal, _sentences(getattr(study, section))):
            nearest = max(allowed, key=lambda common: _overlap(common, sentence))
            if _overlap(nearest, sentence) >= LEAST_OVERLAP and all(_overlap(nearest, k) < LEAST_OVERLAP for k in kept):
                kept.append(nearest)
        return kept or allowed[:1]

    @cache  # noqa: B019
    def _agrees(self, sentence: str, finding: str) -> bool:
        if finding in label_report(sentence) or re.search(SUBJECTS.get(finding, "$^"), sentence.lower()):
            return False
        return not contradictions(f"{self.said['findings'][finding]} {sentence}")

    def _say(self, finding: str, section: str) -> str:
        """The commonest sentence that states this finding alone; or else its commonest phrase, as a sentence."""
        for name in dict.fromkeys([section, *SECTIONS] if finding in ABNORMAL else SECTIONS):
            for sentence in _commonest(self.sharing[name], LEAST_ABNORMAL):
                if (
                    self._states(sentence, name) == {finding}
                    and not NORMAL.search(sentence)
                    and not PLACE.search(sentence)
                ):
                    return sentence
        phrase = self._phrase(finding)
        return f"{phrase.capitalize()}." if section == "impression" else f"There {self._verb(phrase)} {phrase}."

    def _states(self, sentence: str, section: str) -> set[str]:
        beside = self.sharing[section][sentence]
        coded = {name for name in CODED if _share(beside, name) >= LEAST_PRECISION}
        return coded | abnormal_findings(sentence)

    def _phrase(self, finding: str) -> str:
        """The commonest word that names the finding, after an organ's name if enough reports have it so."""
        counts: Counter[str] = Counter()
        for study in self.studies:
            stating = " ".join(s for s in _sentences(study.report) if finding in abnormal_findings(s)).lower()
            counts.update({*re.findall(r"[a-z]+", stating), *re.findall(rf"(?:{'|'.join(ORGANS)}) [a-z]+", stating)})
        named = [
            p for p, count in counts.most_common() if count >= LEAST_ABNORMAL and abnormal_findings(p) == {finding}
        ]
        return next((phrase for phrase in named if phrase.endswith(f" {named[0]}")), named[0])

    def _verb(self, phrase: str) -> str:
        """With the article, if the reports mostly give the phrase's last word one."""
        noun = phrase.split()[-1]
        if re.search(r"[^is]s$", noun):
            return "are"
        pattern = re.compile(rf"\bthere is (an? )?(?!no\b)(?:\w+ ){{0,4}}?{noun}\b", re.IGNORECASE)
        articles = [bool(found[1]) for study in self.studies for found in pattern.finditer(study.report)]
        return "is a" if 2 * sum(articles) > len(articles) else "is"


def repeated_denials(sentences: Sequence[str]) -> int:
    """A second sentence on the heart counts too."""
    denied = [name for sentence in sentences for name, status in label_report(sentence).items() if not status]
    denied += ["heart" for sentence in sentences if re.search(SUBJECTS["Cardiomegaly"], sentence.lower())]
    return len(denied) - len(set(denied))


@cache
def _sentences(text: str | None) -> tuple[str, ...]:
    """Cleaned, and without sides and sizes."""
    bare = (re.sub(r"\s+([.,])", r"\1", DETAIL.sub("", sentence)) for sentence in cleaned_sentences(text or ""))
    return tuple(sentence[0].upper() + sentence[1:] for sentence in bare if sentence)


def _commonest(sharing: dict[str, list[Study]], least: int) -> list[str]:
    return sorted((sentence for sentence in sharing if len(sharing[sentence]) >= least), key=lambda s: -len(sharing[s]))


def _is_verbatim(sentence: str, studies: Iterable[Study]) -> bool:
    """Cleaning can leave a broken sentence, which no radiologist wrote."""
    return any(sentence in study.report for study in studies)


def _share(studies: Iterable[Study], finding: str) -> float:
    return fmean((study.labels or {})[finding] for study in studies)


@cache
def is_normal(sentence: str) -> bool:
    stands_alone = not re.search(r"^\w+ly,|otherwise", sentence)  # unlike "Specifically, no effusion."
    is_clear = "No Finding" in label_report(sentence) and not abnormal_findings(sentence)
    return stands_alone and is_clear and bool(NORMAL.search(sentence))


@cache
def _words(sentence: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in re.findall(r"[a-z]+", sentence.lower()))


@cache
def _overlap(one: str, other: str) -> float:
    first, second = _words(one) - FUNCTION_WORDS, _words(other) - FUNCTION_WORDS
    return len(first & second) / len(first | second)
