"""What follows an exam's name in a row, as numbers, units, ranges, flags and words."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .columns import Cell
from .documents import Span
from .notation import (
    BOUND,
    COMPARATOR,
    DASH,
    DATE,
    FINDING,
    FLAG,
    GAP,
    INTERVAL,
    NUMBER,
    RANGE_CUE,
    SIGNED,
    SPACED_NUMBER,
    UNIT,
    any_of,
    pattern,
)

_PENDING = any_of(r"""
    in_(?:corso|attesa|lavorazione) da_(?:eseguire|ripetere) (?:segue|vedi|vedere|ver|v[eé]ase)(?:_\p{L}+)? annullat[oa]
    non?_(?:eseguit[oa]|eseguibile|pervenuto|determina[td][oa]|disponibi?le|idoneo|calcolabile|realizad[oa]|procede)
    (?:campione_|muestra_)?(?:insuffi?ciente|h?emoli[sz]+a[td][oa]|coagula[td][oa]) pendiente en_(?:curso|proceso)
    anulad[oa] n\.?[dpe]\.? n/[ad]
""")
_BLOOD_GROUP = rf"(?-i:AB|[AB0O]) (?!\w) (?<=\bgrup.*) (?:{GAP}Rh\b)? (?:{GAP}?(?:[-+]|pos\w*|neg\w*))?"
_END = rf"(?: (?!\p{{Cf}}?[\d\p{{L}}]|{DASH}\p{{L}}|,X) | (?={UNIT}) )"  # not in 25-OH or 46,XX
_PIECE = pattern(rf"""
    [\s:=,;]*+ (?P<open> [(\[]\s*+ | <(?=\S[^\t|]*(?<=\w)>\s*+$) )?
    (?: (?P<cue>{RANGE_CUE}) [\s:=]*+ (?={INTERVAL}|{BOUND}|{FINDING}) )?
    (?: (?P<date>{DATE}|(?:[01]\d|2[0-3]):[0-5]\d{_END})
      | (?P<pending>{_PENDING})
      | (?P<finding>{_BLOOD_GROUP})
      | (?P<interval>{INTERVAL}) {_END}
      | (?P<interval>{NUMBER} {GAP}/{GAP} {NUMBER}) (?<=\d[\s|]*[\p{{L}}%].*) {_END}  # not a result's 120 / 80
      | (?P<bound>{BOUND}(?:[/:]{NUMBER})?) {_END}
      | (?P<number> (?<=[\t|]\s*|\s\s) {SPACED_NUMBER} | {SPACED_NUMBER} (?={GAP}?/) )
      | (?P<unit>{UNIT}) (?<!\b[LSG](?=[-:])|\b(?-i:M))  # M is for men
      | (?P<number>{SIGNED} (?:(?:[/:]{GAP}?|{GAP}[/:]{GAP}){NUMBER})? (?:(?<=\b[1-4])\+)?) (?:{_END}|(?={FLAG}))
      | (?P<finding>{FINDING})
      | (?P<flag>{FLAG}|[<>]++)
      | (?P<signs>\+(?:{GAP}?/?[-+])*+|{DASH}++)
      | (?P<text>[^\s()\[\]]++|[()\[\]])
    )
    (?(open)\s*+[)\]>]?|[)\]]?) (?:[.,;](?=\s|$))?
""")
_KINDS = "number", "unit", "interval", "bound", "text", "flag", "finding", "date", "pending", "signs"
_COMPARED, _FLAG = pattern(COMPARATOR), pattern(rf"[(\[]?{FLAG}[)\]]?")


class Piece(NamedTuple):
    kind: str  # one of _KINDS, or "range" for what can be nothing else
    text: str
    start: int
    end: int
    cell: Cell

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def may_be_range(self) -> bool:
        return self.kind in ("range", "interval", "bound")

    @property
    def is_in_words(self) -> bool:
        return self.kind in ("finding", "text", "signs")


def pieces_of(line: str, cells: Iterable[Cell]) -> Iterator[Piece]:
    for cell in cells:
        if cell.role == "other" and not _FLAG.fullmatch(line, cell.start, cell.end):  # "Note" often heads the flags
            continue
        for match in _PIECE.finditer(line, cell.start, cell.end):
            kind = next(kind for kind in _KINDS if match[kind])
            text, span = match[kind], match.span(kind)
            is_aside = (match["cue"] or match["open"]) and cell.role != "value"
            if (
                (kind in ("interval", "bound", "finding") and is_aside)
                or (kind in ("interval", "bound", "finding", "number") and cell.role == "range")
                or (kind == "bound" and not _COMPARED.match(text))  # "fino a 40"
            ):
                kind = "range"
            yield Piece(kind, text, *span, cell)
