"""Takes out of English training reports what no image can tell: redactions, and comparisons with earlier studies."""

import re
from collections.abc import Callable

from cxrmate.files.sentences import split_sentences

REDACTION = re.compile(r"[-\w']*XXXX[-\w']*")
# Words that only qualify a finding, as in "stable cardiomegaly", go alone.
QUALIFIER = re.compile(
    r",?\s+(and|but)\s+(stable|unchanged)\b(?=[.,])|,\s+(stable|unchanged)\b(?=[.,])"
    r"|\b(stable|unchanged|persistent|new),?\s+(and\s+)?"
    r"(?!(and|appearance|as|compared|from|in|since|when|with|without)\b)(?=\w)"
    r"|\b(once\s+)?again\s+",
    re.IGNORECASE,
)
COMPARISON = re.compile(
    r"\b(stable|stability|unchanged|again|interval|compar\w+|previous\w*|since|redemonstrat\w+|persist\w*|remains?|"
    r"continue[sd]|similar|improv\w+|worse\w*|resol(ved|ution)|now|newly|no longer|removed|removal|progress\w+|"
    r"(in|de)creasing|(has|have) (\w+ )?(in|de)creased|no (\w+ )?change|not (\w+ )?changed|"
    r"prior(?! (granulom|median|sternot|cabg|coronary|cholecyst)))\b",
    re.IGNORECASE,
)


def clean_report(text: str, matters: Callable[[str], bool]) -> str:
    """Drops each sentence that compares or has a redaction, and list numbers.

    Sentences that `matter`, such as those that state a finding, go first, and lose only the marks of a redaction.
    """
    kept = []
    for sentence in split_sentences(re.sub(r"\bx-XXXX", "x-ray", text)):
        if REDACTION.search(sentence) and not matters(sentence):
            continue
        sentence = QUALIFIER.sub("", REDACTION.sub("", sentence))
        sentence = re.sub(r"\s+([.,])", r"\1", " ".join(sentence.split())).lstrip(",. ")
        if re.search(r"[A-Za-z]{2}", sentence) and not COMPARISON.search(sentence):
            kept.append(sentence[0].upper() + sentence[1:].rstrip(".") + ".")
    return " ".join(sorted(kept, key=lambda sentence: not matters(sentence)))
