"""How Italian, Spanish and Basque clinicians write numbers, units, ranges, flags and dates.

The constants are pieces of patterns, for `pattern`.
"""

import unicodedata

import regex


def pattern(source: str) -> regex.Pattern[str]:
    """`UNIT` is spelled out once, however often it is used, since it is slow to compile."""
    definitions = f"(?(DEFINE) (?P<a_unit>{_UNIT}) (?P<measure>{_MEASURES}) )" if UNIT in source else ""
    return regex.compile(f"(?:{source}\n){definitions}", regex.VERBOSE | regex.IGNORECASE)


def any_of(words: str) -> str:
    """Whole words or small patterns, with white space between them. In one, _ stands for a space."""
    choices = "|".join(words.split()).replace("_", f"(?:{GAP}++)")
    choices = _ACCENTED.sub(lambda letters: rf"(?:{letters[0]}\p{{M}}?)", choices)  # the accent may stand apart
    return rf"(?:(?:{choices})(?![\p{{L}}\p{{M}}]))"


def plain(text: str) -> str:
    """On one line, composed, and without invisible characters."""
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", text).split()))


_ACCENTED = regex.compile(r"\[[a-zà-ú]*[à-ú][a-zà-ú]*\]")
_INVISIBLE = regex.compile(r"\p{Cf}")
GAP = r"[\p{Zs}]"
DASH = r"[-\u2010-\u2014\u2212]"

NUMBER = r"(?: \d++ (?: [.,'\u00b4\u2019]\d++ | [\ \u00a0\u2009\u202f]000(?!\d) )*+ | (?<![\w.,])[.,]\d++ )"
SPACED_NUMBER = rf"[1-9]\d{{0,2}}(?:{GAP}\d{{3}})++(?:[.,]\d++)?+(?!\d)"  # 131 000
SIGNED = rf"(?:{DASH}|\+)?{NUMBER}"

COMPARATORS = {
    "<=": rf"<{GAP}?/?=|=<|≤|⩽|" + any_of("(?:minore|inferiore|menor)_o_[iu]gual[e]?_(?:a|di|que)"),
    ">=": rf">{GAP}?/?=|=>|≥|⩾|" + any_of("(?:maggiore|superiore|mayor)_o_[iu]gual[e]?_(?:a|di|que)"),
    "<": "<|" + any_of(r"inf(?:\.|erior(?:e|i|es)?)?_a[dl]? (?:minor[ei]|meno)_di meno[rs]_(?:de|a|que) por_debajo_de"),
    ">": ">|" + any_of(r"sup(?:\.|erior(?:e|i|es)?)?_a[dl]? (?:maggior[ei]|più)_di (?:mayor|más)_(?:de|a|que)")
    + "|" + any_of("oltre por_encima_de"),
}  # fmt: skip
COMPARATOR = f"(?:{'|'.join(COMPARATORS.values())})"

_MONTH = "(?:gen|ene|feb|mar|a[pb]r|ma[gy]|giu|jun|lug|jul|ago|se[tp]|o[tc]t|nov|dic)[a-z]*"
DATE = rf"""(?<![\d.,/])(?:
      (?:[0-2]?\d|3[01]) (?:/(?:0?[1-9]|1[0-2])/|-(?:0?[1-9]|1[0-2])-|\.(?:0?[1-9]|1[0-2])\.) (?:19|20)?\d\d
    | (?:19|20)\d\d [-/] [01]\d [-/] [0-3]\d
    | \d\d? [-/\ ] (?:de\ )? {_MONTH} [-/\ ] (?:del?\ )? (?:19|20)?\d\d
)(?!\d|[,/]\d) (?:\ \d\d:\d\d)?"""

# The 10⁹ of x 109/l has lost its superscript.
_POWER = r"[⁰¹²³⁴-⁹]"
MULTIPLIER = rf"""(?:
      (?: [x\u00d7·]{GAP}? | \* )? 10 (?: (?:\^|\*\*?|e\+?) \d\d? | {_POWER}++ )
    | (?: [x\u00d7]{GAP}? | \*(?=\d+/) ) 10 (?: (?:[3-69]|12) (?!\d|x\d) | 0*+ (?={GAP}?/|$) )
    | (?: 10(?:[369]|12) | 1000 ) (?=/\p{{L}})
    | e[-+]?\d\d?\b
    | {any_of("migliaia mila miles mil mille milion[ei] millones milioi mill?[.]? mio")} | (?-i:[KM])(?=/)
)"""
UNIT, _MEASURE = "(?&a_unit)", "(?&measure)"  # `pattern` defines them
# These stand alone after a number. Beside one of them, the other side of a slash may be any word.
_MEASURES = any_of(r"""
    mm_?(?:de_)?hg cm_?h2o [kdcmµμunpf]?(?:g|l|mol|eq|osm|kat|m[23²³]?) mc(?:g|l|mol) gr grs cc c\.c\.? mmc
    [µμu]m?[3³] cms (?:micro|mill?i|nano|[ck]h?ilo|cent[ií])?(?:gramm?[io]s?|metr[io]s?|litr[io]s?|mol(?:i|es)?)
    kilos? [mkµμu]?(?:ui|iu|u) u\.i\. u\.?a\.? au gpl mpl coi index indice índice ratio inr titolo sds ds is xuln
    log(?:10)? kpa torr m?s m?se[cg] second[io] segundos bpm lpm rpm l\.p\.m\.? punti puntos grad(?:i|os) copie copias
    ufc cfu s/co minut[io]s? min(?!\.?_?\d)
""")
TIME_UNIT = any_of("h hr or[ae] horas? min minut[io]s? die d[ií]a")
_AMOUNT = rf"(?<=[\p{{L}}.]{GAP}?) / {GAP}? (?:\d++(?:[.,]\d++)?[ªº°^]?) {GAP}?"  # of mg/24 h, but not of 120/80 mmHg
_PER = rf"{GAP}? (?: {_AMOUNT} | /{GAP}? ) (?: {_MEASURE} | {TIME_UNIT} | campo\b | hpf\b )"
_PER_ANYTHING = rf"(?: {_PER} | / \p{{L}}[\p{{L}}\p{{M}}]*+ [23²³]? | (?<=\p{{L}}) /10++ (?!\d) )"
_THING = r"(?!\p{L}\p{L}?\s)\p{L}[\p{L}\p{M}.-]{0,13}+"
_QUALIFIER = any_of(r"feu ddu h2o feci heces 37_?[°º]c (?<=/(?:m?g|m?mol)\s)(?:hb|creat(?:inina)?\.?|crea|cr)")
FIELD = any_of(r"(?:per|por|x)_campo p\.?c\.?m?\.? [ph]\.?p\.?f\.?")  # of a microscope
_UNIT = rf"""(?:
    (?: {MULTIPLIER} {GAP}? )?
    (?: (?: {_MEASURE}? {_PER_ANYTHING} | {_THING} {_PER} ) {_PER_ANYTHING}*+ (?:{GAP}{_QUALIFIER})?
      | {FIELD} | (?<!\d)/100{GAP}?\p{{L}}++ | {_THING}{GAP}(?:por|al){GAP}minuto | {_MEASURE}%? )
    | {MULTIPLIER} | %(?!ile) | ‰ | [°ºo]{GAP}?(?-i:[CF])\b | ℃
)"""
DOSE_UNIT = any_of(
    r"(?:mg|mcg|[µμu]g|gr?|ml|cc|ui|u|meq|mmol)(?:/(?:kg|m2|mq|die|d[ií]a|(?:[468]|12)?_?h|settimana|semana|mese?))*"
)
# Exams whose results come in a dose's units, if only because the writer left out "/dl".
WEIGHED = r"\b(?:peso|pisua|vol|diures|residuo|quantit|cantidad|urea|bilir|[ck]reatinin)|(?:uria|emia)\b|[uo]rin[ae]"
DOSING = any_of(r"""
    cpr? cps compress[ae] capsul[ae] fial[ae] gtt gocce bustin[ae] puff per_os e\.?v i\.v s\.?c bid tid al_giorno
    al_d[ìií]a? volt[ae] la_sera al_mattino al_bisogno comp comprimidos? c[aá]psulas? sobres? gotas cada v[ií]a_oral
    \d-\d-\d
""")

RANGE_CUE = any_of(r"""
    v\.?_?[nr]\.? n\.?v\.? i\.?r\.? (?:(?:v|val|int)\.?_?)?r[ie]f\.? n(?=:) range rango cut-?off intervall?o
    normal[ei]?s? norma
    (?:(?:val(?:or[ei]|ores|or|\.)|intervall?o|range|rango)_)?(?:d[ie]_)?(?:riferimento|referencia|normali[td][àa]d?)
    val(?:or[ei]|ores|or|\.)_(?:normal(?:[ei]|es)?|attes[oi]|desiderabil[ei]) desiderabil[ei] ottimal[ei] deseable
    [oó]ptimo
""")
TARGET_CUE = any_of(r"""
    (?<!\b(?:a|in|nel|en)\s)target (?<!esam[ei]\s)obiettiv[oi] (?<!se\s)objetivos? diana manten(?:ere|ga|er) helburua?
    (?<!\b(?:in|nel|en|el)\s)(?:range|intervallo|rango)_terap[eé]utico
""")
INTERVAL = rf"(?:(?:da|de){GAP}+)? {SIGNED} {GAP}*+ (?:{DASH}{{1,2}}|÷|~|\.\.\.?|(?<={GAP})a(?={GAP})) {GAP}*+ {SIGNED}"
BOUND = rf"(?:{COMPARATOR}|{any_of('fino_a hasta max[.]? min[.]?')}) {GAP}*+ {SIGNED}"

FLAGS = {
    "high": r"[↑▲⬆]++ | (?-i:HH?)\b | " + any_of("alt[oa] elev?a[td][oa] high"),
    "low": r"[↓▼⬇]++ | (?-i:LL?|B)\b | " + any_of("bass[oa] baj[oa] low"),
    "abnormal": r"[*!]++ | (?-i:AA?)\b | " + any_of("patologico anomalo anormal cr[ií]tico"),  # A is also "alto"
}
FLAG = f"(?:{'|'.join(FLAGS.values())})"

# Numbers that belong to a name.
NUMBERED = r"""\b(?:
      ca\s?(?:125|50|242|(?:19|15|72|27)[-.,\s]\d\d?) | cyfra\s21[-.,]1 | ki\s67 | (?:hiv|vih|hsv)\s1\s?[-/+ey,]\s?2
    | (?:interleu\w+|il|alfa|beta|omega|tipo|fattore|factor|vitamina\sb|ore|hpv)\s\d\d?(?![\d.,])
)"""

# A result in words.
_DEGREE = any_of("non? debolmente leggermente lievemente d[eé]bilmente ligeramente molto muy")
_FINDING = any_of(r"""
    (?:nega|posi)tiv[oaie]s? (?<!\bc[\s-])rea[ct]tiv[oaie]s? (?:neg|pos)[.]? (?:nega|posi)tiboak?
    (?:as|au|pre)sent[ei]s? tracc[ei]a? trazas indicios normal(?:[ei]|es|ak?)? nella_norma nei_limiti rar[oaie]s?
    alcun[ie] algun[oa]s numeros[oaie]s? scars[oaie] escas[oa]s? discret[oaie] modera[td][oaie]s? abb?[ou]ndant[ei]s?
    rileva(?:t[oaie]|bil[ei]) (?:in)?detecta(?:d[oa]|ble) (?:in)?dosabile dubbi[oa] dudos[oa] indetermina[td][oa]
    steril[ei] est[eé]ril immune limpid[oa] torbid[oa] turbi[oa] clar[oa] opalescente transparente giall[oa]
    aumenta[td][oaie]s? diminuit[oaie] disminuid[oa]s? paglierino ambrato amarill[oa] [aá]mbar se_observan?
""")
_SHADE = any_of("paglierino oro chiaro scuro carico claro oscuro debole d[eé]bil")
FINDING = rf"(?:(?:{_DEGREE}{GAP}+)?{_FINDING}(?:{GAP}{_SHADE})?)"
