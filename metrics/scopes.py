"""How far a denial or a doubt reaches in a sentence. The work is linear in the sentence's length."""

import re
from dataclasses import dataclass, field

from . import cues
from .cues import Cue
from .lexicon import DEVICES, OTHER
from .phrases import Phrase, Sentence, Size, Term
from .sizes import read_size
from .status import Mention, Status

# What each cue makes of the findings after it. None is no mention at all.
FORWARD = {
    Cue.NO: Status.NEGATIVE,
    Cue.NOT: Status.NEGATIVE,
    Cue.WITHOUT: Status.NEGATIVE,
    Cue.RESOLUTION_OF: Status.NEGATIVE,
    Cue.REMOVAL_OF: Status.NEGATIVE,
    Cue.MAYBE: Status.UNCERTAIN,
    Cue.ASKED: None,
}
BACKWARD = {Cue.IS_ABSENT: Status.NEGATIVE, Cue.IS_REMOVED: Status.NEGATIVE, Cue.IS_POSSIBLE: Status.UNCERTAIN}
DENIALS = Cue.NO, Cue.NOT, Cue.WITHOUT
GOING = Cue.RESOLUTION_OF, Cue.REMOVAL_OF
DENSE = frozenset({"Lung Opacity", "Consolidation"})
SIGNS = DENSE | {"Lung Lesion", OTHER}  # what a sentence may go on to explain
INTERRUPTIONS = "which", "after", "following"  # "the pneumothorax seen after biopsy has resolved"
REACH = 100  # characters that are looked at before a finding or a cue


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)(?:{'|'.join(patterns)})(?!\S)")


ASSERTING, CHANGING, NEW, PARTICULAR = map(_any_of, (cues.ASSERTING, cues.CHANGING, cues.NEW, cues.PARTICULAR))
MODIFIERS = re.compile(rf" ?(?:(?:{cues.MODIFIER}) ){{0,6}}")
ADJECTIVES_SO_FAR = re.compile(rf"(?: evidence of)?{MODIFIERS.pattern}")
FILLERS = re.compile(rf" ?(?:(?:{cues.FILLER}) ){{0,6}}")
_NOUN_PHRASE = r"(?:the|this|these|a known) (?:(?!(?:the|an?|to|of|in|for|interval|interim|study|exam\w*) )\w+ ){0,5}$"
DEFINITE = re.compile(rf"\b{_NOUN_PHRASE}")
# "No air around the tube" and "the tip of the tube is not seen" take the tube for granted.
GRANTED = re.compile(
    r"\b(?:(?<!evidence )(?<!sign )(?<!signs )(?<!trace )(?<!recurrence )(?<!reaccumulation )(?<!visualization )"
    r"(?<!none )(?<!all )(?<!free )(?<!clear )of|in|within|around|surrounding|near|along|beneath|beside|behind|from"
    rf"|by|that|at|(?:adjacent|related|due|next|secondary) to|associated with) {_NOUN_PHRASE}"
)
# A new statement with no mark before it: "after removal of the tube a small pneumothorax".
RUN_ON = re.compile(rf" (?:an?|{cues.ASSERTING}|{cues.CHANGING}|left|right|bilateral) {MODIFIERS.pattern}")
EVIDENCE = re.compile(r"\b(?:findings?|features?|signs?|evidence) $")
SINGULAR = _any_of("is|was|has")
PATTERNS = ASSERTING, CHANGING, NEW, PARTICULAR, FILLERS, GRANTED, RUN_ON, EVIDENCE, SINGULAR


@dataclass
class Scope:
    """A cue, while it governs the findings that follow."""

    cue: Cue
    end: int  # of the cue, or of the last finding that it governed
    labels: list[str] = field(default_factory=list)
    explains: bool = False  # whether it follows a sign, as "without" does in "an opacity without air bronchograms"
    complete: bool = False  # whether a verb or an "or" has closed its list


class Reading:
    """One pass over a sentence. `found` has its mentions, by their places in the sentence's words."""

    def __init__(self, sentence: Sentence) -> None:
        self.words = sentence.words
        self.found: list[Mention] = []
        self.scope: Scope | None = None
        self.read_to = 0  # the end of the last term
        # Indices into `found`, for a cue that looks back.
        self.subject: list[int] = []  # of this phrase
        self.partners: list[int] = []  # of the phrases before it, that may share its verb
        self.earlier: list[int] = []  # of the last phrase that had any
        previous = sentence.phrases[0]
        for phrase in sentence.phrases:
            if self.scope and not self._reaches(self.scope, phrase):
                self.scope = None
            self._pass_subject(previous, phrase)
            self.read_to = phrase.start
            for term in phrase.terms:
                self._read(term, phrase)
                self.read_to = term.end
            previous = phrase

    def _reaches(self, scope: Scope, phrase: Phrase) -> bool:
        """Whether a phrase goes on with the list that the cue governs, or begins a statement of its own."""
        if phrase.joint is Cue.STOP:
            return False
        if phrase.joint is Cue.ASIDE:  # "no mass with air in it or effusion"
            return phrase.alternative and any(term.kind is Cue.OR for term in phrase.terms[:1])
        adjectives = ADJECTIVES_SO_FAR.fullmatch(self.words, scope.end, phrase.start - len(phrase.opening))
        if adjectives and not scope.labels and scope.cue is not Cue.NOT:
            return True  # "no acute, displaced fracture"
        text = self._before_or(phrase)
        if CHANGING.search(text):
            return False
        if scope.cue in GOING:
            return self._also_gone(scope, phrase, text)
        if ASSERTING.search(text):
            return False
        if phrase.alternative:
            return not (scope.complete and PARTICULAR.search(text))
        return self._bare_item(scope, phrase)

    def _also_gone(self, scope: Scope, phrase: Phrase, text: str) -> bool:
        """What has gone may have a side and a size: "resolution of the edema and the small left effusion"."""
        bare = not (ASSERTING.search(text) or PARTICULAR.search(text) or " large " in text)
        listed = phrase.joint is Cue.AND or bare or scope.cue is Cue.REMOVAL_OF
        return listed and not (scope.complete or phrase.has(Cue.VERB, Cue.MAYBE, *BACKWARD) or NEW.search(text))

    def _bare_item(self, scope: Scope, phrase: Phrase) -> bool:
        """A list without "or" goes on only with findings that nothing more is said of: "no edema, effusion"."""
        if scope.complete or not scope.labels or scope.cue is Cue.ASKED or phrase.has(Cue.MAYBE, Cue.SUGGESTS):
            return False
        second_statement = phrase.has(Cue.VERB, *BACKWARD) and len(scope.labels) == 1
        explanation = scope.explains and phrase.has(Cue.MEANS)
        # "Large" is often part of what is denied: "no opacity, large effusion, pneumothorax".
        is_last = not self.words.startswith(",", phrase.start + len(phrase.text))
        particular = PARTICULAR.search(phrase.text) or (is_last and " large " in phrase.text)
        return not (second_statement or explanation or particular or NEW.search(phrase.text))

    def _before_or(self, phrase: Phrase) -> str:
        """In "no mass, effusion or change in the lungs", what follows "or" tells nothing of the effusion."""
        ends = (term.start - phrase.start for term in phrase.terms if term.kind is Cue.OR)
        return phrase.text[: next(ends, None)] if phrase.alternative else phrase.text

    def _pass_subject(self, previous: Phrase, phrase: Phrase) -> None:
        """At the start of a phrase, sorts out which findings a cue in it could look back to."""
        self.earlier = self.subject or self.earlier
        stands_alone = previous.has(Cue.VERB, *FORWARD, *BACKWARD) or CHANGING.search(previous.text)
        new_article = phrase.text.startswith(" the ") and not re.search(r"\bthe ", previous.text)
        if phrase.joint in (Cue.STOP, Cue.ASIDE) or stands_alone or new_article:
            self.partners = []
        else:
            self.partners += self.subject
        self.subject = []

    def _read(self, term: Term, phrase: Phrase) -> None:
        kind, scope = term.kind, self.scope
        if isinstance(kind, Size):
            if size := read_size(self.words, term.start, term.end):
                self._add(Mention(kind.label, *size), term, phrase)
        elif isinstance(kind, str):
            self._add(Mention(kind, Status.POSITIVE, term.start, term.end), term, phrase)
        elif kind is Cue.ONE and self.found:
            self._add(Mention(self.found[-1].label, Status.POSITIVE, term.start, term.end), term, phrase)
        elif kind in BACKWARD:
            self._look_back(kind, term, phrase)
        elif kind in (Cue.MAYBE, Cue.SUGGESTS, Cue.MEANS):
            if not scope or self._explains(scope, term):
                self.scope = None if kind is Cue.MEANS else Scope(Cue.MAYBE, term.end)
        elif kind in FORWARD:
            explains = kind is Cue.WITHOUT and any(self.found[at].label in SIGNS for at in self.subject[-1:])
            if not (scope and scope.cue is Cue.ASKED):
                self.scope = Scope(kind, term.end, explains=explains)
        elif kind is Cue.OR and scope:
            scope.complete = bool(scope.labels) and self.words[term.start] != "/"
        elif kind is Cue.OR and self.subject:
            self.scope = Scope(Cue.MAYBE, term.end)
            self._lower(self.subject[-1:], Status.UNCERTAIN)
        elif kind is Cue.VERB and scope:
            if scope.cue in (*GOING, Cue.WITHOUT) or (scope.cue is Cue.ASKED and scope.labels):
                self.scope = None
            elif scope.labels:
                scope.complete = True

    def _explains(self, scope: Scope, term: Term) -> bool:
        """True in "an opacity without volume loss suggesting pneumonia"; false if "signs" or "consolidation" do."""
        return scope.explains and DENSE.isdisjoint(scope.labels) and not self._follows(EVIDENCE, term)

    def _add(self, mention: Mention, term: Term, phrase: Phrase) -> None:
        scope, granted = self.scope, self._follows(GRANTED, term)
        if scope and self._breaks_off(scope, mention.label, term, phrase):
            scope = self.scope = None
        if scope and (scope.cue is Cue.MAYBE or not granted):
            scope.labels.append(mention.label)
            scope.end = term.end
            if (ceiling := FORWARD[scope.cue]) is None:
                return
            mention = mention._replace(status=min(mention.status, ceiling))
        if not granted:
            self.subject.append(len(self.found))
        self.found.append(mention)

    def _follows(self, pattern: re.Pattern[str], term: Term) -> bool:
        return bool(pattern.search(self.words, max(self.read_to, term.start - REACH), term.start))

    def _breaks_off(self, scope: Scope, label: str, term: Term, phrase: Phrase) -> bool:
        """Whether a finding lies outside a scope though no new phrase has begun."""
        listed = phrase.alternative or self.words.endswith((" or", " nor"), 0, self.read_to)
        definite = self._follows(DEFINITE, term) and not listed
        if not scope.labels:  # "without contrast the mass is hard to see"
            return definite and scope.cue is Cue.WITHOUT and " of the " not in self.words[scope.end : term.start]
        if RUN_ON.fullmatch(self.words, scope.end, term.start) or (definite and scope.cue in DENIALS):
            return True
        # Devices and diseases are seldom governed together: "removal of the drain and pneumothorax".
        return (label == DEVICES) != (scope.labels[0] == DEVICES) and not phrase.alternative and not scope.complete

    def _look_back(self, cue: Cue, term: Term, phrase: Phrase) -> None:
        governed = self.subject
        interrupted = phrase.opening in INTERRUPTIONS and not self.subject and cue is not Cue.IS_POSSIBLE
        if interrupted or FILLERS.fullmatch(self.words, phrase.start, term.start):
            governed, self.earlier = self.earlier, []
        elif phrase.alternative or (phrase.joint is Cue.AND and not self._singular(term, phrase)):
            governed = self.partners + governed
        if cue is Cue.IS_REMOVED:
            devices = [at for at in governed if self.found[at].label == DEVICES]
            governed = devices if devices or self.words.startswith("removal", term.start) else self.subject
        if not (self.scope and self.scope.cue in DENIALS and self.scope.labels):  # "no pneumonia is suspected"
            self._lower(governed, BACKWARD[cue])
        self.scope, self.partners, self.subject = None, [], []

    def _singular(self, term: Term, phrase: Phrase) -> bool:
        return bool(SINGULAR.search(self.words, max(phrase.start, term.start - REACH), term.end))

    def _lower(self, indices: list[int], ceiling: Status) -> None:
        for at in indices:
            self.found[at] = self.found[at]._replace(status=min(self.found[at].status, ceiling))
