"""Whether reports are in English, which the labeller, CheXbert and RadGraph need. Standard library only."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

# Common words of reports that belong to English alone.
ENGLISH = frozenset(
    """the is are of and with without there or not has have from at this which may than
    acute clear lung lungs heart disease chest left right upper lower mild small large seen noted size limits within
    effusion effusions cardiomegaly opacity opacities pulmonary cardiopulmonary atelectasis findings evidence
    abnormality abnormalities unremarkable unchanged enlarged changes process negative bony spine rib cardiac
    airspace lobe prior study view otherwise""".split()  # noqa: SIM905
)
# Words that belong to other languages in the Latin script alone: common ones, then the stems of those of chest reports.
FOREIGN = re.compile(
    r"de|del|dell[aeo]?|des|du|di|da|dos|el|la|las|le|les|los|il|en|et|con|com|sin|sem|sans|senza|pas|nei|nella|não"
    r"|der|die|das|und|ohne|keine?[nr]?|mit|het|geen|van|och|og|ingen|bez|nie|ve|dan|tidak|không|ei|nincs|nu|fără|yok"
    r"|polmon\w+|pulmonar(?:es)?|pulmonaires?|pulm[óõã]\w+|poumons?|lungen?|płuc\w*|akciğer\w*|keuhko\w+|paru"
    r"|torace|t[óo]rax|tor[áa]cic[ao]s?|thoracique|neumo\w+|pneumot[óo]ra\w+|pleuric[aoi]|pleurales?|pleuraux"
    r"|versament[oi]|derrames?|épanchements?|\w*erguss|addensament[oi]|cardiomegalia|\w*megalie|cardiomégalie"
    r"|frattur[ae]|fractura|fratura|\w*fraktur|n[óo]dul[oi]s?|opacit[àé]s?|opacidad\w*|atele[ct]tasi[ae]s?|atelektase"
    r"|destr[ao]|sinistr[ao]|derech[ao]|izquierd[ao]|direit[ao]|esquerd[ao]|droite?|gauche|rechts|beidseits"
    r"|cuore|corazón|coração|c(?:oe|œ)ur|herz|cardiac[ao]|cardíac[ao]|normale[ns]?|norma|\w*befund|unauffällig\w*"
)
LEAST_FOREIGN_LETTERS, ENGLISH_WORD_WEIGHT = 6, 4  # both in letters
# Any other language is known by its lack of English words, once a text has this many different words.
MANY_WORDS, LEAST_ENGLISH_SHARE = 20, 0.03
# A set of reports may have a few that only seem foreign.
STRAY_REPORTS, STRAY_SHARE = 2, 0.01
SAMPLE = 1000  # reports that are enough to judge a set by
ADVICE = "; chrf works in any language"

_WORD = re.compile(r"[^\W\d_]+")


class NotEnglishError(ValueError):
    """A metric was given references in a language that it cannot read."""


def is_latin(text: str) -> bool:
    letters = "".join(_WORD.findall(text))
    return 2 * len(letters.encode("ascii", "ignore")) >= len(letters)


def is_foreign(text: str) -> bool:
    """Whether the script or the words point to another language. Garbled English does not."""
    words = Counter(_WORD.findall(text.lower()))
    english = sum(words[word] for word in ENGLISH.intersection(words))
    foreign = [word for word in words if word not in ENGLISH and FOREIGN.fullmatch(word)]
    # A long word tells more than a short one. One or two short ones, as in "en face", are too little to go by.
    telling = sum(map(len, foreign)) >= LEAST_FOREIGN_LETTERS
    outweighs = sum(len(word) * words[word] for word in foreign) > ENGLISH_WORD_WEIGHT * english
    return (telling and outweighs) or not is_latin(text)


def is_english(text: str) -> bool:
    """False for another language, and for a long text with next to no English in it. A terse text is English."""
    words = _WORD.findall(text.lower())
    if len(set(words)) >= MANY_WORDS and sum(word in ENGLISH for word in words) < LEAST_ENGLISH_SHARE * len(words):
        return False
    return not is_foreign(text)


def mostly(test: Callable[[str], bool], reports: Iterable[str]) -> bool:
    """Whether `test` holds of the reports taken together, and of each but a stray few."""
    distinct = list(dict.fromkeys(reports))
    distinct = distinct[:: max(1, len(distinct) // SAMPLE)]
    strays = sum(not test(report) for report in distinct)
    return strays <= max(STRAY_REPORTS, STRAY_SHARE * len(distinct)) and test("\n".join(distinct))


def require_english(name: str, references: Iterable[str]) -> None:
    """Raises NotEnglishError, in the name of a metric or a reward, unless the references are in English."""
    if not mostly(is_english, references):
        raise NotEnglishError(f"{name} reads English only, and these references are in another language{ADVICE}")
