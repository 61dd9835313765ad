"""What the light ranker sees. No feature names a word or a unit in advance, so it serves any language."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from .examples import Example
from .tokens import Sentence

WINDOW = 70  # tokens on each side of a result that may be its exam
BREAKS = {",", ";", ":", "(", ")", "<", "RESULT", "result"}  # the kinds of token between phrases; < is an edge


class Form(NamedTuple):
    word: str  # in lower case; any number is 0
    stem: str
    shape: str
    own: tuple[str, ...]  # the features that need no context


@lru_cache(2**16)
def form(text: str) -> Form:
    kinds = ("X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else c for c in text)
    shape = "".join(kind for kind, _ in groupby(kinds))[:5]
    word = shape if text[0].isdigit() else text.lower()
    own = [f"w={word}", f"sh={shape}", f"len={shape[0]}{min(len(text), 8)}"]
    if text[0].isalpha():
        own += [f"p{n}={word[:n]}" for n in (3, 4, 6) if len(word) >= n]
        own += [f"s{n}={word[-n:]}" for n in (2, 3, 4) if len(word) > n]
    return Form(word, word[:5], shape, tuple(own))


EDGE = Form("<>", "<>", "<>", ())


class Lexicon(NamedTuple):
    """How often each stem is seen in training, and how often as an exam."""

    seen: Counter[str]
    exams: Counter[str]

    @classmethod
    def of(cls, examples: Iterable[Example]) -> "Lexicon":
        lexicon = cls(Counter(), Counter())
        for sentence, links in examples:
            lexicon.seen.update(form(token.word).stem for token in sentence)
            lexicon.exams.update(form(sentence[head].word).stem for head in {exam.start for _, exam in links})
        return lexicon

    def without(self, other: "Lexicon") -> "Lexicon":
        return Lexicon(self.seen - other.seen, self.exams - other.exams)

    def kind(self, word: Form) -> str:
        """A coarse class, which stands in for a part of speech."""
        if not word.word[0].isalpha():
            return word.shape[0]
        seen, exams = self.seen[word.stem], self.exams[word.stem]
        if exams and exams * 10 >= seen:
            return "EXAM" if exams * 3 >= seen else "exam"
        if seen > 30 and len(word.word) < 6:
            return "stop"
        return ("new" if seen < 2 else "known") + ("X" if word.shape != "x" else "")


class View(NamedTuple):
    """A sentence with two edge marks on each side."""

    forms: list[Form]
    kinds: list[str]

    @classmethod
    def of(cls, sentence: Sentence, lexicon: Lexicon) -> "View":
        forms = [EDGE, EDGE, *(form(token.word) for token in sentence), EDGE, EDGE]
        return cls(forms, list(map(lexicon.kind, forms)))


def tag_features(view: View) -> list[list[str]]:
    forms, kinds = view
    rows, exam, depth = [], -99, 0
    numbers = min(kinds.count("0") // 2, 4)
    for i in range(2, len(forms) - 2):
        b2, b1, this, a1, a2 = forms[i - 2 : i + 3]
        kind, reach = kinds[i], _bucket(i - exam)
        rows.append(
            [
                *this.own,
                *(f"-1={b1.word}", f"+1={a1.word}", f"-2={b2.stem}", f"+2={a2.stem}"),
                *(f"-1s={b1.stem}|{kind}", f"+1s={a1.stem}|{kind}", f"-1e={b1.word[-3:]}|{kind}"),
                *(f"-w={b1.stem}|{this.stem}", f"+w={this.stem}|{a1.stem}", f"++={kind}|{a1.stem}|{a2.stem}"),
                *(f"k={kind}", f"-k={kinds[i - 1]}|{kind}", f"+k={kind}|{kinds[i + 1]}"),
                *(f"--k={kinds[i - 2]}|{kinds[i - 1]}|{kind}", f"++k={kind}|{kinds[i + 1]}|{kinds[i + 2]}"),
                *(f"shs={b1.shape}|{this.shape}|{a1.shape}", f"-1sh={b1.shape}", f"+1sh={a1.shape}"),
                *(f"exam={reach}|{kind}", f"numbers={numbers}|{kind}", f"depth={depth > 0}|{kind}"),
            ]
        )
        exam = i if kind.lower() == "exam" else exam
        depth = max(0, depth + (kind == "(") - (kind == ")"))
    return rows


def candidates(sentence: Sentence, result: range) -> list[int]:
    """The words near a result, in order."""
    near = range(max(0, result.start - WINDOW), min(len(sentence), result.stop + WINDOW))
    return [i for i in near if i not in result and sentence[i].word[0].isalpha()]


class Layout(NamedTuple):
    """A view with its results marked, and cut into phrases at punctuation and at results."""

    forms: list[Form]
    kinds: list[str]
    numeric: list[bool]
    phrases: list[tuple[str, ...]]  # each token's features in its phrase

    @classmethod
    def of(cls, view: View, results: Sequence[range]) -> "Layout":
        kinds = list(view.kinds)
        for result in results:
            kinds[result.start + 2 : result.stop + 2] = ["RESULT"] + ["result"] * (len(result) - 1)
        phrases: list[tuple[str, ...]] = []
        for is_break, group in groupby(kinds, BREAKS.__contains__):
            run, start = list(group), len(phrases)
            if is_break:
                phrases += [()] * len(run)
                continue
            ends, size, rank, exams = f"{kinds[start - 1]}|{kinds[start + len(run)]}", sum(map(_is_word, run)), 0, 0
            for kind in run:
                place = f"{min(rank, 3)}/{min(size, 4)}"
                phrases.append((f"ends={ends}|{rank > 0}", f"rank={place}", f"rank={min(rank, 2)}{exams > 0}{kind}"))
                rank, exams = rank + _is_word(kind), exams + (kind.lower() == "exam")
        return cls(view.forms, kinds, [kind == "0" for kind in view.kinds], phrases)


def link_features(layout: Layout, result: range, places: Sequence[int]) -> list[list[str]]:
    """For each candidate of `result`. It walks outwards, and notes what it has passed."""
    forms, kinds, numeric, phrases = layout
    first, last = result.start + 2, result.stop + 1
    sort = "num" if any(numeric[first : last + 1]) else "text"
    opening, before, after = forms[first].stem, kinds[first - 1], kinds[last + 1]
    rows: dict[int, list[str]] = {}
    wanted = {place + 2 for place in places}
    for side, walk in (("L", range(first - 1, min(wanted) - 1, -1)), ("R", range(last + 1, max(wanted) + 1))):
        passed: Counter[str] = Counter()
        path, words, key = "", 0, side + sort
        for distance, i in enumerate(walk):
            this, kind, b1, a1 = forms[i], kinds[i], forms[i - 1], forms[i + 1]
            others, exams = min(passed["RESULT"], 2), min(passed["EXAM"] + passed["exam"], 2)
            if others == exams == 2:
                break
            if i in wanted and kind not in BREAKS:
                breaks = min(passed[","] + passed[";"], 2)
                is_list = breaks > 0 and words <= 3 * passed[","] + 2
                rows[i] = [
                    *this.own,
                    *phrases[i],
                    *(f"{phrases[i][0]}{key}{breaks}{others}", f"{phrases[i][1]}{key}{breaks}"),
                    *(f"list={key}{is_list}{others}", f"list={sort}{is_list}{others}{kinds[i - 1]}"),
                    *(f"k={kind}", f"k={key}{kind}", f"stem={sort}{this.stem}", f"d={key}{_bucket(distance)}"),
                    *(f"words={key}{min(words, 6)}", f"words={side}{min(words, 3)}{kind}"),
                    *(f"passed={key}{others}{exams}", f"passed={side}{others}{exams}{kind}"),
                    *(f"-1={b1.word}", f"+1={a1.word}", f"-2={forms[i - 2].stem}", f"-1e={b1.word[-2:]}"),
                    *(f"-k={side}{kinds[i - 1]}", f"+k={side}{kinds[i + 1]}", f"kk={kinds[i - 1]}|{kind}"),
                    *(f"kkk={kinds[i - 1]}|{kind}|{kinds[i + 1]}", f"--k={kinds[i - 2]}|{kinds[i - 1]}"),
                    *(f"marks={key}{mark}{min(passed[mark], 2)}" for mark in ",;:"),
                    f"brackets={side}{max(-1, min(passed['('] - passed[')'], 1))}",
                    f"path={side}{path if distance < 5 else ''}",
                    f"opening={side}{opening}",
                    f"open={side}{before in BREAKS}{after in BREAKS}{breaks > 0}",
                    *(f"before={key}{before}", f"after={key}{after}", f"by={side}{forms[first - 1].stem}"),
                    *(f"ending={sort}{this.word[-1]}{forms[first].word[-1]}", f"unit={forms[last].word}|{this.stem}"),
                ]
            passed[kind] += 1
            words += _is_word(kind)
            path += f"{kind}|" if distance < 5 else ""
    return [rows.get(place + 2, ["far"]) for place in places]


def _is_word(kind: str) -> bool:
    return kind.startswith(("new", "known", "EXAM", "exam"))


def _bucket(distance: int) -> int:
    return distance if distance < 4 else min(distance.bit_length() + 1, 7)
