"""Where a section's own text ends, and its signature or the patient's identifiers begin."""

import re

SIGNED = r"(?:signed|dictated|transcribed|authenticated|finali[sz]ed|authori[sz]ed|approved|attested)"
# These also occur in findings, as in "verified by CT", so they count only before a colon or a name.
CHECKED = r"(?:verified|validated|reviewed|reported|read|interpreted)"
THIS_REPORT = r"(?:(?:this |the )?(?:final |preliminary )?(?:report|document|study|exam\w*) (?:has been |was |is )?)?"
RECORD = (
    r"mrn|dob|d\.o\.b\.?|ssn|(?:medical record|accession|account|hospital|nhs|chart|encounter) (?:number|no\b\.?|#)"
    r"|date of birth|birth ?date|(?:patient(?:'s)?|pt\.?) ?(?:name|id|number|no\b\.?|#)|(?:mr|acct?) ?#"
)
LABEL = (
    r"patient|pt|name|id|accession|account|medical record|address|(?:tele)?phone|tel|fax|e-?mail|cc|signature|signed"
    r"|(?:(?:referring|ordering|requesting|attending|reading|reporting|interpreting|consultant|staff) )?"
    r"(?:radiologist|physician|provider|doctor|resident|technologist|radiographer)|attending|workstation(?: id)?"
    r"|paziente|paciente|codice fiscale|data di nascita|fecha de nacimiento|geburtsdatum"
)
WORD = r"[A-ZÀ-Þ][\w'\u2019-]{0,30}\.?"
NAME = rf"{WORD}(?:,? (?:van |von |de |der |di )?{WORD}){{0,4}}"
TITLE = r"(?:Dr|DR|Dott|Dra|Prof)(?:\.ssa)?\.?"
DEGREE = r"(?:M\.?D|D\.?O|MBBS|MBChB|FRCR|FRCPC|FRANZCR|Ph\.?D)\b\.?"

# What can only be a footer, wherever it stands.
CERTAIN = re.compile(
    rf"\b(?:{THIS_REPORT}(?:electronically |digitally |e-?)(?:{SIGNED}|{CHECKED})|(?:electronic|digital) signature"
    rf"|(?:{RECORD}) ?[:#=]|(?:mrn|dob|(?:mr|acct?) ?#|(?:record|accession|nhs) (?:number|no\.?|#)) ?\d"
    rf"|{THIS_REPORT}(?:{SIGNED} and )?(?:signed by\b|(?-i:Dictated|Transcribed) by\b)"
    r"|firmato (?:digitalmente|elettronicamente|da)|firmado (?:digitalmente|electr[oó]nicamente|por)"
    r"|signé électroniquement|elektronisch (?:signiert|freigegeben)|assinado (?:digitalmente|eletronicamente|por))",
    re.IGNORECASE,
)
# What is a footer where a line or a sentence opens with it.
OPENING = re.compile(
    rf"(?i:{THIS_REPORT}(?:\w+ and )?{SIGNED}(?: and \w+)? ?(?:by\b|on\b|:)|(?:{LABEL}) ?:|/e?s/"
    rf"|(?:yours )?sincerely|(?:kind |best )?regards,|thank you for (?:\w+ )?refer|{THIS_REPORT}{CHECKED} by ?:)"
    rf"|(?i:{THIS_REPORT}{CHECKED} by) (?:{TITLE} |[A-Z]\. ?[A-Z]|[A-Z][a-z]+,? [A-Z][a-z.]|{NAME},? {DEGREE})"
    rf"|{TITLE} {NAME} ?(?:[,(]|$)|{NAME}(?:, ?{DEGREE}| {DEGREE} ?(?:[,(\d]|$))",
    re.MULTILINE,
)
# A sentence begins after a stop, though not after an initial or a title. A line that goes on with "discussed with"
# or the like was only wrapped, and so was one in lower case.
START = re.compile(
    r"(?:\A|(?<!\b[A-Z])(?<!\bDr)[.!?](?=\s)|\n ?\n|(?<!with)(?<!\bto)(?<!\bby)(?<!\band)(?<!\bDr\.)\n(?! ?[a-z]))"
    r"[\s*_=~(\[<>-]*"
)


def without_footer(section: str) -> str:
    """The text before the first signature or identifier line."""
    certain = CERTAIN.search(section)
    text = section[: certain.start()] if certain else section
    last = None
    for start in START.finditer(text):
        opens_certain_footer = certain and start.end() == len(text)
        if opens_certain_footer or OPENING.match(section, start.end()):
            return _up_to(start)
        last = start
    if certain and last and re.fullmatch(rf"{NAME},? ?", text[last.end() :]) and last.start():
        return _up_to(last)  # a name before its record number
    return text.rstrip() if certain else section


def _up_to(start: re.Match[str]) -> str:
    """With the stop that ends the sentence before."""
    stop = start[0][:1] if start[0].startswith((".", "!", "?")) else ""
    return start.string[: start.start()].rstrip() + stop
