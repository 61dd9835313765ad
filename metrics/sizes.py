"""The size of the heart or the mediastinum: a subject and an adjective, with only linking words between them."""

import re

from .status import Status

SUBJECTS = {
    "Cardiomegaly": (
        r"heart(?! failure| border| rate)|cardi(?:ac"
        r"|opericardial)(?= (?:silhouette|size|contour|shadow|outline|diameter|and))"
        r"|cardio ?thoracic ratio|ctr"
    ),
    "Enlarged Cardiomediastinum": (
        r"(?:cardio ?)?mediastin(?:um|al(?= (?:silhouette|contour|shadow|outline|width|size|and)|$| ,))"
    ),
}
SIZES = {
    "borderline": (
        r"borderline|normal (?:or|to) (?:\w+ly )?enlarged|(?:may|might|could) be (?:\w+ly )?enlarged"
        # As CheXbert mostly does: "upper limits of normal" is borderline, and "at the upper limits" is normal.
        r"|(?<!at )(?<!the )(?<!within )upper limits? (?:of )?normal"
    ),
    "normal": (
        r"normal\w*|unremarkable|non ?enlarged"
        r"|(?:not|no longer|neither|n t|no|without) (?:\w+ly |appear |to |be |evidence of ){0,3}(?:enlarge|widen"
        r"|increase)\w*"
    ),
    "enlarged": (
        r"enlarg\w+|larger?|big|bigger|widen\w+|wider?|prominen\w+|dilated|increas\w+|grown|globular"
        r"|(?:above|exceeds|beyond|greater than) (?:the )?(?:upper limits? of )?normal"
        r"|(?:0 )?(?:5[1-9]|[67]\d)(?= ?(?:$|[%,;]|percent|and ))|0 [67]"
    ),
}
STABLE = r"stable|unchanged|similar"
_NOUNS = (
    r"size[ds]?|silhouettes?|contours?|shadows?|outlines?|width|diameter|heart|cardiac|(?:cardio)?mediastin\w+|hilar"
)
LINKS_BEFORE = (
    r"of|the|in|appearance|appearing|upper|superior|left|right|overall|transverse|\w+ly"
    rf"|and(?= (?:{STABLE}))|(?:{_NOUNS}|cardiomegaly)(?: and)?"
)
LINKS_AFTER = (
    r"is|are|was|has|have|does|been|be|to|of|the|in|at|and|but|for|near|within|remains?|appears?|appearance|seems?"
    r"|continues?|looks?|become|measures|shows|returned|decreased|improved|again|still|now|also|somewhat|quite|very"
    r"|further|more|least|\w+ly|mild"
    rf"|moderate|severe|marked|upper|top|limits?|:|xxxx|_+|, (?:however|as before|again|which(?: \w+){{1,5}}) ,"
    rf"|{_NOUNS}"
)

_SIZE = "|".join(f"(?P<{name}>{pattern})" for name, pattern in SIZES.items())
AFTER = re.compile(
    r"(?:(?: size| silhouette)? (?:,|and)(?: \S+){1,6}? (?:are|appear)\b)?"  # other subjects of the same verb
    rf"(?: (?!{'|'.join(SIZES.values())})(?:{STABLE}|{LINKS_AFTER})(?!\S)){{0,12}}"
    rf"(?: (?:{_SIZE})\b)?"
)
BEFORE = re.compile(rf"(?<!\S)(?:(?:{_SIZE}) )?(?:(?:{STABLE}|{LINKS_BEFORE}) ){{0,6}}$")
REACH_BEFORE = 80  # characters
_STATUS = {"normal": Status.NEGATIVE, "borderline": Status.UNCERTAIN, "enlarged": Status.POSITIVE}
_STABLE = re.compile(rf"\b(?:{STABLE})\b")


def read_size(words: str, start: int, end: int) -> tuple[Status, int, int] | None:
    """What the words on either side of the subject `words[start:end]` say of its size, and how far they go."""
    before, after = BEFORE.search(words, max(0, start - REACH_BEFORE), start), AFTER.match(words, end)
    # In "enlarged heart and normal mediastinum", the words after "and" speak of something else.
    order = (before, after) if after and re.search(r",| and ", after[0]) else (after, before)
    sides = [side for side in order if side]
    for side in sides:
        if side.lastgroup:
            return _STATUS[side.lastgroup], min(start, side.start()), max(end, side.end())
    # CheXbert's convention: a size that is only called stable may be normal or not.
    for side in sides:
        if stable := _STABLE.search(words, *side.span()):
            return Status.UNCERTAIN, min(start, stable.start()), max(end, stable.end())
    return None
