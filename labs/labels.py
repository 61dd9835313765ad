"""Words that open a printout's lines and cells, and are not the names of exams."""

from .notation import RANGE_CUE, any_of, pattern

_NUMBER_OF = r"(?:n[°º]|n\.\s|n[uú]m(?:ero|\.))"
_PAPERWORK = any_of(r"""
    pa[zc]iente assistito sig\.?(?:ra)? sra?\.? (?:cog)?nome nombre apellidos? et[àa] edad sesso sexo nat[oa] nacid[oa]
    data fecha ora ore hora prelievo extracci[oó]n accettazione richiesta petici[oó]n solicitud referto informe pratica
    cartella nosologico historia episodio nhc cip dni nif nss id c[oó]d(?:ice|igo|\.)? c\.f\. tessera matricola
    protocollo reparto servi[cz]io stanza camera letto cama habitaci[oó]n planta piano box m[eé]dico dott\.?(?:ssa)?
    dra?\.? provenienza procedencia p[aá]g(?:ina|\.)? foglio hoja tel(?:[eé]fono|\.)? fax via viale piazza calle avda
    indirizzo direcci[oó]n cap c\.p\. p\.?_?iva ospedale hospital azienda laboratorio asl ticket importo euro versione
    rev\. stampat[oa] firmat[oa] valida[td][oa] impreso diagn[oó]s\w+ quesito anno año giorno d[ií]a ricovero
    consulta ambulatorio recepci[oó]n
""")
PAPERWORK = pattern(rf"\b(?:{_PAPERWORK}|{_NUMBER_OF})")

# Whom or what a further range is for.
_BAND = any_of(r"""
    uom(?:o|ini) donn[ae] maschi femmine [mf] adult[io]s? bambini neonati hombres? mujer(?:es)? varones niños
    (?:non?_)?fuma[td]or\w+ gravidanza embarazo fase (?:post-?)?menopausi?a rischio riesgo borderline l[ií]mite
    (?:in)?suffi?ci?en\w+ caren\w+ d[eé]fici\w+ tossicit[àa] toxicidad alt[oa] bass[oa] baj[oa] eleva[td]o
    modera[td]o (?:nega|posi)tivo dubbio dudoso accettabile valor\w* prediabete\w* diabet\w+ molto muy
""")
BAND = pattern(rf"(?:{RANGE_CUE}|{_BAND})(?!-)")

# The method or the sample, in a cell or a line of its own.
REMARK = pattern(
    any_of(r"""
    (?:m[eé]tod\w+|t[eé]cnica|material[ei]|campione|muestra|not[ae]|comment[oi]|met\.)(?:_?:.*|_.*)? siero suero
    plasma sangue(?:_(?:intero|venoso|arterioso|edta))? sangre(?:_total)? urin[ae] orina e?clia cmia elisa eia hplc
    ise \w*(?:metri[ac]o?|m[eé]tric[oa]|metría|enzim[aá]tic[oa]|luminesc\w+) calc[ou]la[td]o
    """)
    + r"(?=[\s:]*+$|\s\s|\t|\s?[|│;])"
)
RESULT_LABEL = pattern(r"(?:risultato|esito|resultado|valore?)(?::\s*+|$)")
THERAPY = pattern(r"\W*+(?:terapi[ae]|tratamiento|medicaci[oó]n|farmaci|tratamendua)\b")
