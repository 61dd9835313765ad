"""Seeded laboratory printouts with their right readings. `benchmarks/labs.py` scores them too.

DEVELOPMENT is for tests and for work on the reader. HELD_OUT shares no exam and no layout with it, and is only for
reporting: once it has guided a change, move that part to DEVELOPMENT and write another.
"""

import random
import re
from dataclasses import dataclass
from typing import NamedTuple


class Expected(NamedTuple):
    line: int
    name: str
    value: float | None
    comparator: str | None
    unit: str | None
    range: str | None
    flagged: bool


@dataclass(frozen=True)
class Layout:
    columns: str  # the order of the cells; + joins two with a space
    between: str  # a separator, or "left", "right" or "dots" for padded columns
    header: str = ""  # the columns' titles, with commas between them
    decimal: str = ","
    flags: tuple[str, str] = ("*", "*")  # low and high
    range: str = "{}"
    dash: str = "-"
    name: str = "{}"
    upper: bool = False
    edges: tuple[str, str] = ("", "")
    under_row: str = ""  # a line that follows some rows
    line_end: str = "\n"


class Suite(NamedTuple):
    exams: dict[str, str]  # by language: "name|unit|low|high" or "name|the normal word|another word", with ; between
    layouts: dict[str, list[Layout]]
    above: dict[str, list[str]]  # lines without a result
    among: dict[str, list[str]]
    below: dict[str, list[str]]


def printout(suites: tuple[Suite, ...], seed: int) -> tuple[str, list[Expected]]:
    rng = random.Random(seed)
    suite, language = rng.choice(suites), rng.choice(["it", "it", "es"])
    layout = rng.choice(suite.layouts[language])
    exams = rng.sample(re.split(r";\s+", suite.exams[language].strip()), rng.randint(4, 16))
    rows = [_row(exam.split("|"), layout, rng) for exam in exams]
    header = [layout.header.split(",")] if layout.header else []
    table = _table(header + [cells for cells, _ in rows], layout)
    lines = rng.sample(suite.above[language], rng.randint(0, 4)) + [""] * rng.randint(0, 1) + table[: len(header)]
    expected = []
    for line, (_, result) in zip(table[len(header) :], rows, strict=True):
        if rng.random() < 0.1:
            lines += [""] * rng.randint(0, 1) + [rng.choice(suite.among[language])]
        if result:
            expected.append(result._replace(line=len(lines) * layout.line_end.count("\n")))
        lines.append(line)
        if layout.under_row and rng.random() < 0.4:
            lines.append(layout.under_row)
    lines += [""] * rng.randint(0, 1) + rng.sample(suite.below[language], rng.randint(0, 2))
    return layout.line_end.join(lines) + layout.line_end, expected


def outcomes(text: str, expected: list[Expected], measurements: list) -> list[tuple[str, str]]:
    """A verdict on each row and on each result from another line, with the line and what was read in it."""
    lines, found, verdicts = text.split("\n"), {}, []
    for m in measurements:
        first, last, own = (text.count("\n", 0, offset) for offset in (*m.pair.result, m.pair.exam.start))
        if not first == last == own:
            verdicts.append(("takes another line's value", repr(lines[own])))
        found.setdefault(own, []).append(Expected(own, m.name, m.value, m.comparator, m.unit, m.range, bool(m.flag)))
    for row in expected:
        read = found.pop(row.line, [])
        is_near = [(r.name, r.value, r.unit) for r in read] == [(row.name, row.value, row.unit)]
        verdict = "right" if read == [row] else "wrong comparator, range or flag" if is_near else "wrong"
        verdicts.append((verdict if read else "missed", f"{lines[row.line]!r} {[r[1:] for r in read]}"))
    return verdicts + [("not a result", f"{lines[line]!r} {read[0][1:]}") for line, read in found.items()]


def _row(exam: list[str], layout: Layout, rng: random.Random) -> tuple[list[str], Expected | None]:
    name = layout.name.format(exam[0].upper() if layout.upper else exam[0])
    value = comparator = None
    if len(exam) == 3:
        unit, stated, result, previous, flag = "", exam[1], rng.choice(exam[1:]), rng.choice(exam[1:]), ""
    else:
        _, unit, low, high = exam
        decimals = len((high or low).partition(".")[2])
        bottom, top = float(low or 0), float(high or 2 * float(low))
        value, earlier = (round(rng.uniform(0.6 * bottom, 1.4 * top), decimals) for _ in range(2))
        comparator = "<" if not low and value > 0 and rng.random() < 0.15 else None
        result, previous = f"{comparator or ''}{value:.{decimals}f}", f"{earlier:.{decimals}f}"
        stated = f"{low}{layout.dash}{high}" if low and high else f"<{high}" if high else f">{low}"
        result, previous, stated = (text.replace(".", layout.decimal) for text in (result, previous, stated))
        flag = "" if comparator else layout.flags[0] if value < bottom else layout.flags[1] if value > top else ""
    is_pending = rng.random() < 0.03
    cells = {
        "name": name,
        "value": "in corso" if is_pending else result,
        "flag": "" if is_pending else flag,
        "unit": unit,
        "range": layout.range.format(stated),
        "previous": previous,
        "method": rng.choice(["ECLIA", "Enzimatico", "ISE indiretto", "CLIA", "HPLC"]),
        "code": f"90.{rng.randint(10, 99)}.{rng.randint(1, 5)}",
        "sample": rng.choice(["Siero", "Plasma", "Sangue intero"]),
    }
    columns = [column.split("+") for column in layout.columns.split()]
    shown = {part for column in columns for part in column}
    stated = stated if "range" in shown else None
    expected = Expected(0, name, value, comparator, unit or None, stated, bool(flag) and "flag" in shown)
    row = [" ".join(cells[part] for part in column if cells[part]) for column in columns]
    return row, None if is_pending else expected


def _table(rows: list[list[str]], layout: Layout) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        if layout.between in ("left", "right", "dots", " | "):
            pad = str.rjust if layout.between == "right" else str.ljust
            first = (row[0] + " ").ljust(widths[0] + 5, ".") if layout.between == "dots" else row[0].ljust(widths[0])
            cells = [first, *map(pad, row[1:], widths[1:])]
            line = (" | " if layout.between == " | " else "   ").join(cells)
        else:
            line = layout.between.join(cell for cell in row if cell or layout.between.strip(" :"))
        lines.append((layout.edges[0] + line + layout.edges[1]).rstrip(" "))
    return lines


_COMMON = Suite(
    exams={
        "it": """Emoglobina|g/dL|12.0|16.0; Globuli bianchi|x10^3/uL|4.0|10.0; Globuli rossi|x10^6/uL|4.00|5.50;
            Ematocrito|%|36.0|46.0; MCV|fL|80|96; MCH|pg|27.0|32.0; Piastrine|10^9/L|150|400; Sodio|mmol/L|135|145;
            Potassio|mEq/L|3.5|5.1; Colesterolo HDL|mg/dL|40|; Colesterolo LDL|mg/dL||115; INR||0.80|1.20;
            Bilirubina totale|mg/dL|0.20|1.20; Bilirubina diretta|mg/dL||0.30; AST (GOT)|U/L||40; VES|mm/h||20;
            Vitamina B12|pg/mL|200|900; CA 19-9|U/mL||37.0; 25-OH Vitamina D|ng/mL|30.0|100.0; TSH|µUI/mL|0.27|4.20;
            Proteina C reattiva|mg/L||5.0; eGFR|mL/min/1,73 m2|60|; Tempo di protrombina|sec|10.0|13.0;
            Proteinuria 24 ore|mg/24h||150; Alfa 1 globuline|%|2.9|4.9; pH||7.35|7.45; pCO2|mmHg|35|45;
            Emoglobina glicata (HbA1c)|mmol/mol|20|42; Neutrofili %|%|40.0|75.0; HBsAg|Negativo|Positivo;
            Nitriti|Assenti|Presenti; Aspetto|Limpido|Torbido; Vitamina A|µg/dL|30|80; Leucociti|/mmc|4000|10000""",
        "es": """Hemoglobina|g/dL|12.0|16.0; Leucocitos|x10³/µL|4.0|11.0; Hematíes|mill/mm3|4.20|5.40;
            Glucosa|mg/dL|70|110; Ácido úrico|mg/dL|2.4|6.0; Creatinina|mg/dL|0.50|1.10; GPT (ALT)|UI/L||41;
            Fosfatasa alcalina|U/L|35|104; Proteínas totales|g/dL|6.4|8.3; T4 libre|ng/dL|0.90|1.70; VSG|mm||20;
            Tiempo de protrombina|seg|10.0|14.0; Dímero D|ng/mL||500; Hierro|µg/dL|37|145; CA 125|U/mL||35;
            Cuerpos cetónicos|Negativo|Positivo; Ac. anti-VHC|No reactivo|Reactivo; Colesterol HDL|mg/dL|40|""",
    },
    layouts={
        "it": [
            Layout("name value+flag unit range", "\t"),
            Layout("name value flag unit range", "left", "Esame,Risultato,,Unità,Valori di riferimento"),
            Layout("name value unit range flag", " | ", "Esame,Valore,U.M.,Riferimento,Flag", flags=("L", "H")),
            Layout("name value unit flag range", " ", range="({})", decimal="."),
            Layout("name value+unit+range", ": ", range="(v.n. {})", edges=("- ", "")),
            Layout("name unit value+flag range", "right", dash=" - ", upper=True, under_row="   Metodo: enzimatico"),
            Layout("name value unit range previous", "\t", "Analisi,Esito,Unità,Intervallo,Precedente"),
            Layout("name value+unit", " "),
            Layout("name flag+value unit range method", "dots", range="[{}]", name="S-{}", line_end="\r\n"),
            Layout("code name range value unit", "left", "Codice,Esame,Valori normali,Risultato,UM"),
        ],
        "es": [
            Layout("name value+flag unit range", "left", "Prueba,Resultado,Unidades,Valores de referencia"),
            Layout("name value unit range", "|", decimal=".", edges=("|", "|"), dash=" - "),
            Layout("flag+name value unit range", " ", range="[{}]"),
            Layout("name value unit flag range", "\t", flags=("↓", "↑"), dash=" a "),
        ],
    },
    above={
        "it": [
            "ESAMI DI LABORATORIO del 12/03/2026",
            "Paziente: BIANCHI ANNA      Età: 67 anni      Sesso: F",
            "Data di nascita\t04/05/1958",
            "N. accettazione: 20451",
            "Via Roma 12 - Tel. 02 5550123",
            "Prelievo ore 08:30",
        ],
        "es": ["INFORME DE LABORATORIO", "Fecha: 12/03/2026", "Edad: 54 años", "NHC 482113", "Cama   12"],
    },
    among={
        "it": ["EMATOLOGIA", "Chimica clinica", "-" * 40, "Pagina 1 di 2", "                    Desiderabile < 200"],
        "es": ["BIOQUÍMICA", "Hemograma", "Página 1 de 2"],
    },
    below={
        "it": ["* valore fuori dall'intervallo di riferimento", "Referto firmato il 12/03/2026", "Ramipril 5 mg 1 cp"],
        "es": ["Validado el 12/03/2026 a las 10:15", "Enalapril 10 mg cada 12 horas"],
    },
)

_RARER = Suite(
    exams={
        "it": """Azoto ureico|mg/dL|7|25; Calcio ionizzato|mmol/L|1.12|1.32; Magnesio|mg/dl|1.6|2.6; \u03b3-GT|UI/l||55;
            Lattato deidrogenasi (LDH)|U/l|135|225; Ferritina|µg/L|15|150; Saturazione della transferrina|%|20|45;
            Conc. media emoglobinica (MCHC)|gr/dl|32.0|36.0; RDW-SD|fl|37.0|54.0; Linfociti #|10*3/µL|1.00|4.00;
            Reticolociti|‰|5|20; Eosinofili|migliaia/mmc|0.05|0.50; aPTT ratio||0.80|1.20; Antitrombina III|%|80|120;
            D-dimero|µg/mL FEU||0.50; Troponina T hs|ng/L||14; NT-proBNP|pg/ml||125; CA 15-3|kU/L||31.3;
            Beta 2 microglobulina|mg/L|0.80|2.20; Complemento C3|g/L|0.90|1.80; IgE totali|kUA/L||100;
            17-OH progesterone|nmol/L|0.6|5.5; Cortisolo ore 8|mcg/dL|6.2|19.4; Glicemia a 120 min|mg/100 ml||140;
            Rapporto albumina/creatinina|mg/g creat.||30; Osmolalità|mOsm/kg H2O|275|295; Rapporto A/G||1.10|2.40;
            Ab anti-tireoperossidasi|IU/mL||34; Anticardiolipina IgG|GPL-U/mL||10.0; Toxoplasma IgM|Index||0.80;
            Linfociti CD4+|cell/µL|500|900; Omocisteina|μmol/l|5.0|15.0; Clearance della creatinina|ml/min|80|;
            Fattore VIII|%|50|150; Proteina S libera|%|60|130; Apolipoproteina B|mg/dL|55|125; Ca++|mEq/l|2.2|2.6;
            Anti-HIV 1/2|Non reattivo|Reattivo; Sangue occulto|Assente|Presente; Corpi chetonici|Assenti|Tracce;
            Test di Coombs diretto|NEGATIVO|POSITIVO; SARS-CoV-2 RNA|Non rilevato|Rilevato""",
        "es": """Urea|mg/dl|17|49; Filtrado glomerular (CKD-EPI)|mL/min/1.73m²|60|; Cloro|mEq/L|98|107;
            Volumen plaquetario medio|fL|7.4|10.4; Monocitos|10E9/L|0.20|1.00; Basófilos (%)|%|0.0|2.0;
            Índice de saturación|%|20|50; Ácido fólico|ng/mL|3.9|20.0; Vitamina D (25-OH)|nmol/L|75|250;
            Factor reumatoide|UI/mL||14; PSA total|ng/ml||4.00; Alfa-fetoproteína|ng/mL||7.0; TTPA|s|25.0|35.0;
            Cociente LDL/HDL|||3.5; Calcio en orina de 24 h|mg/24 h|100|300; Interleucina 6|pg/mL||7.0;
            Lipasa|U/L 37ºC|13|60; Antígeno de Legionella|Negativo|Positivo; Bacterias|Ausentes|Escasas;
            Carga viral VIH|No detectado|Detectado""",
    },
    layouts={
        "it": [
            Layout("name flag value unit range", "right", "ANALISI,,ESITO,UNITA' DI MISURA,LIMITI", dash=" ÷ "),
            Layout("name value range unit", "\t", decimal=".", dash="\u2013", line_end="\r\n"),
            Layout("name value+unit+flag range", "  ", flags=("(B)", "(A)"), range="rif. {}"),
            Layout(
                "name sample value+flag unit range", " | ", "Test,Materiale,Risultato,Udm,Range", edges=("| ", " |")
            ),
            Layout("name value unit range flag", " ", dash=" - ", flags=("*", "**"), upper=True),
            Layout("name value+unit+flag", " = ", flags=("↓", "↑"), edges=("• ", ";")),
            Layout("name value flag unit range", ";", "Parametro,Risultato,Anomalia,Unità,Rif.", flags=("LL", "HH")),
            Layout("name previous value unit range", "left", "Indagine,Ris. precedente,Ris. attuale,U.d.M.,V.R."),
            Layout("name value+unit range method", "\t\t", name="P-{}", under_row="\t(metodo immunometrico)"),
            Layout("flag name value unit range", "│", edges=("│", "│"), flags=("<", ">"), range="( {} )"),
            Layout("name value+unit range", "dots", range="V.N.: {}", edges=("    ", ""), dash=" - "),
        ],
        "es": [
            Layout("name flag+value unit range", "right", "Magnitud,Valor,Unidad,Intervalo", name="Srm-{}"),
            Layout("name value+unit+range flag", ": ", range="(VR: {})", flags=("", "")),
            Layout("name range unit value flag", "\t", "Determinación,Rango,Uds.,Resultado,", flags=("Bajo", "Alto")),
            Layout("name value flag unit range", " ", decimal=".", dash=" - ", upper=True, line_end="\r\n"),
            Layout(
                "code name value unit range", "left", range="({})", under_row="          Técnica: quimioluminiscencia"
            ),
        ],
    },
    above={
        "it": [
            "AZIENDA SANITARIA LOCALE 3 - Laboratorio Analisi",
            "Sig. VERDI LUCA   nato il 21.07.1971",
            "Cod. fiscale: VRDLCU71L21X000X",
            "Richiesta n. 88123 del 3 marzo 2026",
            "Reparto\tMedicina 2\tLetto\t14",
            "Id campione   7741",
            "Stanza 8",
        ],
        "es": ["Hospital General - Planta 4", "Nº de petición: 771204", "Sexo: Mujer   Edad: 71", "Habitación 214"],
    },
    among={
        "it": ["COAGULAZIONE", "Sierologia:", "=" * 60, "Pag. 2/3", "\t\t\tDonne: 12 - 150", "Campione: siero"],
        "es": ["INMUNOLOGÍA", "Tipo de muestra: suero", "                              Riesgo alto: > 240"],
    },
    below={
        "it": ["Il Direttore del Laboratorio", "Stampato il 04-03-2026 alle 11.42", "Warfarin\t5 mg\tINR target 2-3"],
        "es": ["Fin del informe", "Metformina 850 mg 1-0-1", "Objetivo de LDL < 70 mg/dL"],
    },
)

_ODDER = Suite(
    exams={
        "it": """Acido lattico|mmol/l|0.5|2.2; Ammonio|µmol/L|11|51; Fosforo inorganico|mg/dL|2.5|4.5;
            Colinesterasi|U/mL|5.3|12.9; CK-MB massa|ng/mL||4.9; Paratormone intatto (PTH)|pg/mL|15|65;
            Aptoglobina|mg/dl|30|200; Catene leggere kappa|mg/L|3.3|19.4; Rapporto kappa/lambda||0.26|1.65;
            Gamma globuline|g/dl|0.80|1.35; Basofili assoluti|x10^9/l||0.20; Piastrinocrito|%|0.17|0.35;
            Eritroblasti|/100 WBC||1.0; Attività protrombinica|%|70|120; Insulina basale|µU/mL|2.6|24.9;
            Peptide C|ng/ml|1.10|4.40; DHEA-S|µg/dl|35|430; Beta-hCG|mUI/ml||5; CA 72-4|U/ml||6.9;
            Titolo antistreptolisinico|UI/ml||200; Ab anti transglutaminasi IgA|UA/mL||7.0; Rame sierico|ug/dl|70|140;
            Calprotectina fecale|mg/kg feci||50; Microalbuminuria|µg/min||20; Bicarbonati|mEq/L|22.0|26.0;
            Vitamina B6|nmol/L|35|110; Tacrolimus (livello basale)|ng/mL|5.0|15.0; Emoglobina A2|%|2.2|3.2;
            VDRL|Non reattiva|Reattiva; Crioglobuline|Assenti|Presenti; Tampone faringeo|Negativo|Positivo;
            Urobilinogeno|Normale|Aumentato; Anticorpi anti-nucleo (ANA)|Negativi|Positivi""",
        "es": """Bilirrubina indirecta|mg/dL||0.80; Amilasa pancreática|U/L|13|53; Triglicéridos|mg/dl||150;
            Transferrina|mg/dL|200|360; Procalcitonina|ng/mL||0.50; H.C.M.|pg|27.0|33.0; Cayados|%|0.0|5.0;
            Linfocitos totales|x 10^3/mm3|1.0|4.5; Fibrinógeno derivado|g/L|2.0|4.5; Tirotropina|mUI/L|0.35|4.94;
            Inmunoglobulina G|mg/dL|700|1600; Exceso de bases|mmol/L||3.0; Prolactina|ng/mL|4.8|23.3;
            Cociente proteína/creatinina|mg/mmol||22.6; Saturación de O2|%|94|99; Gamma GT|U/L|8|61;
            Esterasa leucocitaria|Negativa|Positiva; Cilindros|No se observan|Abundantes; RPR|Negativo|Dudoso""",
    },
    layouts={
        "it": [
            Layout("name value unit flag range method", "left", "DESCRIZIONE,VALORE,UNITÀ,,VAL. RIF.,METODICA"),
            Layout("name unit range value+flag", "\t", "Prestazione,U.M.,Range normale,Risultato", flags=("-", "+")),
            Layout("name value+flag+unit range", "right", range="<{}>", flags=("!", "!"), decimal="."),
            Layout("name value+unit flag range", "|", flags=("basso", "alto"), dash=" / "),
            Layout("name value+unit+range+flag", " : ", range="[vn {}]", edges=("* ", ""), flags=("(L)", "(H)")),
            Layout("name value unit range", "    ", "Analita,Risultato,Unità di misura,Intervalli", upper=True),
            Layout(
                "code name flag value unit range", "\t", dash=" - ", line_end="\r\n", under_row="\t\tNota: ripetuto"
            ),
            Layout("name value+unit range", " ", range="val. rif. {}", name="Sg-{}"),
            Layout("sample name value+flag unit range", "left", "Campione,Esame,Esito,UM,Riferimenti", dash=" a "),
        ],
        "es": [
            Layout("name value unit range flag", "dots", range="( {} )", dash=" - ", upper=True),
            Layout("name value flag unit range previous", " | ", "Parámetro,Resultado,,Unid.,Referencia,Anterior"),
            Layout("name value+flag+unit+range", " ", range="[ {} ]", decimal=".", flags=("↓", "↑"), edges=("· ", "")),
            Layout("name method value unit range", "\t", "Estudio,Método,Resultado,Unidad,Valores normales"),
        ],
    },
    above={
        "it": [
            "POLIAMBULATORIO SANTA RITA s.r.l. - P.IVA 01234567890",
            "Cognome e nome:  NERI PAOLA      Anni 45",
            "Referto n° 2026/1187",
            "Punto prelievo 3",
            "Eseguito il 5/3/26 h 07.50",
        ],
        "es": ["Centro de Salud Norte, consulta 7", "Nº SS: 28 1234567 89", "Recepción: 05-03-2026 09:10", "Box 2"],
    },
    among={
        "it": ["PROTEINE SPECIFICHE", "--- Ormoni ---", "segue a pagina 2", "          In gravidanza: fino a 30"],
        "es": ["ORINA", "Sistemático y sedimento:", "                    Niños: 10 - 40"],
    },
    below={
        "it": ["Documento firmato digitalmente ai sensi del D.Lgs. 82/2005", "Levotiroxina 50 mcg al mattino"],
        "es": ["Resultados revisados por el facultativo 1432", "Atorvastatina 40 mg por la noche"],
    },
)

_PLAINER = Suite(
    exams={
        "it": """Uricemia|mg/dL|3.4|7.0; Sideremia|mcg/100ml|60|160; Transferrina insatura (UIBC)|µg/dL|110|370;
            Folati eritrocitari|ng/mL|280|790; Aldolasi|mU/ml||7.6; Mioglobina|mcg/L|25|72; Cistatina C|mg/l|0.61|0.95;
            Alfa-1-antitripsina|g/l|0.90|2.00; Ceruloplasmina|mg/dL|20|60; Prealbumina|mg/dl|20|40; C4|mg/dL|10|40;
            Testosterone libero|pg/mL|8.7|54.7; 17-beta estradiolo|pmol/L|46|607; FT3|pmol/l|3.1|6.8; ACTH|pg/ml|7|63;
            Tireoglobulina|ng/mL|3.5|77.0; Cyfra 21-1|ng/mL||3.3; PSA libero/totale|%|25|; Gap anionico|mmol/L|8|16;
            Ampiezza distribuzione piastrine|fL|9.0|17.0; Granulociti immaturi|10³/mm³||0.09; COHb|%|0.5|1.5;
            Tempo di trombina|secondi|14.0|21.0; Resistenza alla proteina C attivata|ratio|2.00|; Anti-dsDNA|IU/ml||27;
            Sodio urinario|mmol/24 ore|40|220; Rubeo IgG|U.I./ml|10|; Litiemia|mEq/l|0.60|1.20; Etanolo|g/L||0.10;
            Quantiferon|Negativo|Indeterminato; Cannabinoidi|Negativi|Positivi; Muco|Assente|Scarso;
            Flora batterica|Assente|Discreta; Ricerca Helicobacter pylori|Negativa|Positiva""",
        "es": """Nitrógeno ureico|mg/dL|6|20; Albúmina sérica|g/L|35|52; Fósforo|mmol/L|0.81|1.45; ADE|%|11.5|14.5;
            Creatincinasa (CK)|U/L||190; Troponina I ultrasensible|ng/L||34; Colesterol no HDL|mg/dL||130;
            Eosinófilos absolutos|mil/µl||0.50; Índice de Quick|%|70|120; Cortisol basal|µg/dl|5.0|25.0;
            Ac. antitiroglobulina|UI/mL||115; Lactato venoso|mg/dL|4.5|19.8; Bicarbonato real|mmol/L|22.0|28.0;
            Hemoglobina A1c (IFCC)|mmol/mol|20|38; Vitamina E|mg/L|5.0|20.0; Aclaramiento de urea|mL/min|41|68;
            Sangre oculta en heces|Negativa|Positiva; Levaduras|Ausentes|Moderadas; Ag HBe|Negativo|Positivo""",
    },
    layouts={
        "it": [
            Layout("name value unit range flag", "\t", "Test,Valore,Unità,Valori attesi,Note", flags=("L", "H")),
            Layout("name value flag unit range", "right", range="({})", dash=" - ", edges=("  ", ""), upper=True),
            Layout(
                "name value+flag range+unit", "left", "ESAMI RICHIESTI,RISULTATI,VALORI NORMALI", flags=("<<", ">>")
            ),
            Layout("name value+unit+range", " ", range="(rif: {})", decimal=".", edges=("", ",")),
            Layout("name unit value range", " | ", dash=" \u2013 ", edges=("| ", " |"), line_end="\r\n"),
            Layout("name value+flag+unit", ":\t", flags=("▼", "▲")),
            Layout("name value unit previous range", "|", "Esame,Oggi,U.M.,Precedente,Range di riferimento"),
            Layout("name value+unit+flag range", "dots", range="[ {} ]", under_row="      (su siero, metodo CLIA)"),
            Layout("name value flag unit range method", " ", flags=("L", "H"), line_end="\n\n"),
        ],
        "es": [
            Layout("name value+unit range flag", "left", "ANÁLISIS,RESULTADO,V. REFERENCIA,", flags=("B", "A")),
            Layout("name flag value unit range", "\t", decimal=".", name="Pla-{}", range="[{}]", dash=" - "),
            Layout("name value+unit+flag", ": ", edges=("\u2013 ", "."), flags=("(↓)", "(↑)")),
            Layout("name value unit range", ";", upper=True, edges=("", ";")),
        ],
    },
    above={
        "it": [
            "Fondazione IRCCS Policlinico - U.O. Patologia Clinica",
            "Corso Garibaldi, 118 - 20121 Milano",
            "Assistito: GALLI ENZO (M) 14/02/1949",
            "Accesso 556021",
            "Check-in del 07/03/2026 07:41",
        ],
        "es": [
            "SERVICIO DE BIOQUÍMICA CLÍNICA",
            "Solicitante: Dra. Ruiz",
            "Nº muestra 90417",
            "F. nacimiento: 3/11/1960",
        ],
    },
    among={
        "it": [
            "TIROIDE",
            "Assetto marziale",
            "_" * 50,
            "Foglio 2 di 3",
            "                         Età > 60 anni: < 30",
        ],
        "es": ["GASOMETRÍA VENOSA", "Perfil lipídico", "Hoja 2"],
    },
    below={
        "it": ["Legenda: H = alto, L = basso", "Ritiro entro 30 giorni", "Bisoprololo 2,5 mg x 2"],
        "es": ["Los valores con * están fuera de rango.", "Omeprazol 20 mg/24 h"],
    },
)

_UNSEEN = Suite(
    exams={
        "it": """Glicemia a digiuno|mg/dl|65|100; Creatinchinasi (CPK)|U/L|24|195; Lipasi pancreatica|UI/L||67;
            Fosfatasi acida prostatica|U/l||3.5; Acidi biliari totali|µmol/l||10.0; Fruttosamina|umol/L|205|285;
            Colesterolo VLDL|mg/dL|5|40; Lipoproteina (a)|nmol/L||75; Indice di rischio cardiovascolare|||5.0;
            Volume globulare medio|µm³|82.0|98.0; Emazie|milioni/mm3|4.30|5.70; Monociti assoluti|K/uL|0.20|0.90;
            Emoglobina fetale (HbF)|%||1.0; Fattore di von Willebrand|UI/dL|50|160; Tempo di stillicidio|min|2|7;
            IgG4|g/L|0.03|2.01; Anti-Xa|UI/mL|0.30|0.70; Aldosterone in ortostatismo|ng/dL|3.7|31.0; GH|ng/mL||3.00;
            IGF-1|µg/l|94|252; Calcitonina|pg/mL||9.5; Enolasi neurone specifica|mcg/l||16.3; Piombo ematico|µg/dL||10;
            Citomegalovirus IgG|AU/mL||6.0; Calciuria delle 24 ore|mg/24ore|100|300; Cloruri|mmoli/L|96|108;
            Parassiti nelle feci|Assenti|Presenti; TPHA|Negativo|Positivo; Anti-HBc totali|Non reattivi|Reattivi;
            Proteinuria di Bence Jones|Assente|Presente; Oppiacei|NEG|POS""",
        "es": """Calcio corregido|mg/dL|8.6|10.2; Magnesio sérico|mmol/l|0.66|1.07; Lactato deshidrogenasa|U/l|120|246;
            Proteína C reactiva (PCR)|mg/dl||0.50; Reticulocitos absolutos|x10^9/L|25|100; C.H.C.M.|g/dl|31.5|36.0;
            Capacidad de fijación del hierro|µg/dL|250|450; Tiroxina libre|pmol/L|12.0|22.0; Folitropina|UI/L|1.5|12.4;
            Antígeno carcinoembrionario|µg/L||5.0; Péptido natriurético B|pg/mL||100; Osmolaridad|mOsm/L|280|300;
            Tiempo de cefalina|segundos|24.0|38.0; Presión parcial de O2|mm Hg|83|108; Complemento C1q|mg/L|100|250;
            Test de embarazo|Negativo|Positivo; Cristales|Ausentes|Escasos; Toxina de C. difficile|Negativa|Positiva""",
    },
    layouts={
        "it": [
            Layout("name value+flag unit range", "\t", "Analisi richiesta,Risultato,U.d.m.,Valori di normalità"),
            Layout("name value unit+range flag", "left", range="({})", flags=("↓", "↑"), line_end="\r\n"),
            Layout("name flag value+unit range", " | ", flags=("L", "H"), decimal=".", dash=" - "),
            Layout("name value+unit+flag+range", " ", flags=("(*)", "(*)"), range="v.r. {}"),
            Layout("name method value+flag unit range", "right", "Esame,Metodo,Risultato,Unità,Int. rif.", name="B-{}"),
            Layout("code name value unit range flag", "|", edges=("|", "|"), upper=True, dash="\u2013"),
            Layout("name value+unit+range", " ", range="[{}]", edges=("  • ", "")),
            Layout("name range unit value+flag", "left", "PARAMETRO,RIFERIMENTO,UNITA',VALORE", flags=("!", "!")),
            Layout("name value unit", "   ", under_row="   Materiale: siero"),
        ],
        "es": [
            Layout("name value+flag+unit range", "\t", "Pruebas,Resultados,Intervalo de referencia", dash=" - "),
            Layout("flag name value unit range", "right", decimal=".", range="[ {} ]", upper=True),
            Layout("name value+unit+range+flag", ": ", range="(ref. {})", flags=("BAJO", "ALTO")),
            Layout("name value flag unit range", " ", flags=("L", "H"), name="San-{}", dash=" a "),
        ],
    },
    above={
        "it": [
            "Centro Diagnostico Aurora - Aut. San. 4471",
            "Utente: COSTA ELENA, 52 anni",
            "Protocollo\t2026-004417",
            "Data esecuzione 09.03.2026",
            "Medico richiedente: dott. Ferri",
        ],
        "es": ["Complejo Hospitalario del Sur", "Nombre: ANA SOTO   CIP: 4410027", "Toma de muestra 08:05", "Planta 3"],
    },
    among={
        "it": ["MARCATORI", "Esami ormonali:", "~" * 30, "- 2 -", "                       Adulti: fino a 40"],
        "es": ["HEMOSTASIA", "Iones", "Pág. 2"],
    },
    below={
        "it": ["Il Biologo responsabile", "Campioni conservati per 7 giorni", "Amlodipina 10 mg/die"],
        "es": ["Firmado electrónicamente el 9 de marzo de 2026", "Paracetamol 1 g/8 h"],
    },
)

DEVELOPMENT, HELD_OUT = (_COMMON, _RARER, _ODDER, _PLAINER), (_UNSEEN,)
