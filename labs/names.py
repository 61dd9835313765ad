"""An exam's whole name in prose, from the one word that the task's labels mark."""

import regex

from .documents import Span
from .notation import COMPARATOR, FINDING, TIME_UNIT, any_of, pattern, plain

MAX_WORDS = 4  # after the head
REACH = 100  # characters on each side of the head

_ARTICLE = "il lo la le gli l un uno una el los las unos unas"
_OF = "di del dello della dei degli delle dell de"
_LINK = """
    a ad al allo alla all ai agli alle in nel nello nella nell nei negli nelle da dal dalla dall dai con per su sul
    sulla tra fra e ed o che non ma se si come dopo en y u por para sin senza entre tras desde hasta que no eta edo ez
    paziente paciente bambin[oa] niñ[oa]
"""
_VERB = r"""
    è é e' sono era erano fu ha hanno viene vengono veniva appare es son eran fue fueron está están estaba zen ziren
    dira izan zuen dago \w+tzen ri?e?sult\w+ mostr\w+ muestra\w* evidenzi\w+ rivel\w+ rilev\w+ present\w+ riscontr\w+
    segnal\w+ destac\w+ pesa misura mide pari sale scende rest\w+ riman\w+ permane persist\w+ raggiung\w+ sces[oaie]
    salit[oaie] esegu\w+ assume riferisce \w{2,}(?:[ae]vano|[ae]va|aban?|aron|ieron|ando|endo|mente|ó|ò)
"""
# What is said of a result, and so is no part of the name.
_COMMENT = r"""
    (?:aumenta|eleva|altera|diminui|disminui|ridot|reduci|incrementa|invaria|ass?ocia|effettua|rialza)[td][oaie]s?
    alt[oaie]s? bass[oaie] baj[oa]s? stabil[ei] estables? liev[ei] leves? grav[ei]s? sever[oaie]s? massiv[oa]
    masiv[oa] massim[oa] m[aá]xim[oa] m[ií]nim[oa] attual[ei] actual inizial[ei] inicial previ[oa]s? precedent[ei]
    ancora sempre ora oggi ieri hoy circa fino intorno attorno quasi solo molto muy più más valor[ei]? valores igual
    uguale compres[oa] tutt[oaie] tod[oa]s entramb[ie] amb[oa]s altu\w* baxu\w* intermedi[oa] m[ae][yn]or(?:es)?
    igoera jaitsiera
"""
_PARTICIPLE = r"(?!gli[ck]|ioniz|a[ct]tiv|con[ij]ug|calc[ou]l|e?stim|frazion|pr[oó]stat)\w{4,}(?:ata|ad[oa]s?)"
_STOP = pattern(f"{any_of(f'{_ARTICLE} {_OF} {_LINK} {_VERB} {_COMMENT} {_PARTICIPLE}')}|{FINDING}|{COMPARATOR}")
_FUNCTION_WORD = any_of(f"{_ARTICLE} {_OF} {_LINK}")
_PROSE = pattern(rf"""
    ^\W*+ (?! il[-\s]?\d | \p{{L}}[-.] | (?-i:\p{{Lu}})\b | (?:al|no|se)$ ) {_FUNCTION_WORD}  # not IL-6 or Se
  | \s (?-i:(?=\p{{Ll}})) {_FUNCTION_WORD} $
  | (?<![\w-]) {any_of(_VERB)}
  | [:;] | \w{{6}}\.\s+(?-i:\p{{Lu}}\p{{Ll}})
  | ^[^()]*+\) | \([^)]*+$  # half a bracket
""")
_UNFINISHED = pattern(rf"(?: , | (?<!\S) (?-i:(?=\p{{Ll}})) (?!l$) (?:{_FUNCTION_WORD}|è) ) $")
_WORD = r"\p{L}[\p{L}\p{M}\p{N}\p{Cf}]*+(?:[-/][\p{L}\p{M}\p{N}]++)*+(?:\+(?!\d))?"
_NEXT = pattern(rf"""
    \s{{1,3}}
    (?: {any_of(_OF)} (?:\s(?:la|el|los|las)\b)? (?:\s{{1,3}}|['\u2019])
      | (?:a|al|alla|en) \s (?=digiuno|nascita|nacer|ayunas|orina) )?
    (?P<word> {_WORD} (?:(?<=\b(?:tot|dir|ind|alc))\.)? )
""")
_ATTACHED = pattern(r"(?:[-/]\s?\p{L}[\p{L}\p{N}-]*+|-?\d++(?:-\d++)?|\+(?!\w))++")
_NUMBER = pattern(rf"\s(?:(?:de(?:lle)?\s)?\d\d\s?{TIME_UNIT}|\d++(?:[-.]\d++)?(?![\d.,]))")
_TO_RESULT = pattern(r"[\s:=(]++(?:(?:era\s)?d[ie]\s)?")
# Words that the marked one completes: "vitamina B12", "colesterolo HDL".
_KIND = any_of(r"""
    vitamina vit\. colesterolo? kolesterola prote[ií]n[ae]s? fattore factor anti anticorp[io] anticuerpos? ab ac ag ig
    ant[ií]gen[eio] alfa beta gamma [ad] [aá]cido troponina complemento linfocit[io]s? bilirr?ubina bil\. globuli
    gl[oó]bulos fosfatas[ia]
    (?:tempo|test|indice|índice|tiempo|frazione|fracci[oó]n|clearance|aclaramiento|velocit[àa]|velocidad)_d[ie]
    gleason rapporto cociente h?emoglobina calcio (?-i:CMV|EBV|HBV|HCV|HIV)
""")
_BEFORE = pattern(rf"(?r) (?<![\w-]) (?:(?!a\s|d\s(?!d[ií]mer)){_KIND}[-\s])++ $ | (?:\b\d++-|\b\w++/)$")
_QUALIFIER = pattern(any_of(r"(?:in)?dire[ct]t[ao] totale? liber[oa] libre (?:non_)?coniugata ionizzato i[oó]nico"))
_QUALIFIED = pattern(r"(?r)\b(?:bilirr?ubina|bil\.|colesterolo?|psa|calcio|testosteron[ea])")


def is_prose(text: str) -> bool:
    """Whether words have a sentence's grammar, which a name has not."""
    return bool(_PROSE.search(plain(text)))


def is_unfinished(text: str) -> bool:
    """Whether a line stops at a comma, or at a word that needs another."""
    return bool(_UNFINISHED.search(plain(text[-20:])))


def is_name_word(word: str) -> bool:
    is_letter = word.isupper() and len(word) < 3 and word != "Y"  # "vitamina A", "FA"
    return word[0].isalpha() and (not _STOP.fullmatch(word) or is_letter or word.lower() in ("reattiva", "reactiva"))


def whole_name(text: str, exam: Span, next_result: int) -> str:
    """`next_result` is where the first result after the exam begins."""
    limit = min(next_result, exam.end + REACH)
    window = max(0, exam.start - REACH)
    before = _BEFORE.search(text, window, exam.start)
    name = plain(text[before.start() if before else exam.start : _end(text, exam.end, limit)])
    if _QUALIFIER.fullmatch(name) and (noun := _QUALIFIED.search(text, window, exam.start)):
        return f"{noun[0]} {name}"  # "bilirubina totale 3,1, diretta 2,2"
    return name


def _end(text: str, end: int, limit: int) -> int:
    if attached := _ATTACHED.match(text, end, limit):
        end = attached.end()
    elif regex.match(r"\.\s?(?:tot|dir|ind|alc)\b", text[end : end + 6]):  # "bil. tot."
        end += 1
    for _ in range(MAX_WORDS):
        following = _NEXT.match(text, end, limit)
        if following and is_name_word(plain(following["word"])):
            end = following.end()
        elif (number := _NUMBER.match(text, end, limit)) and _TO_RESULT.fullmatch(text, number.end(), limit):
            end = number.end()  # "CA 125 35 U/mL"
        else:
            break
    return end
