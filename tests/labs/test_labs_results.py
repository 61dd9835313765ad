"""Printouts, lists and prose as a table's rows."""

import csv
import io
import json
import runpy
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrmate import labs
from cxrmate.labs import Document, Pair, Span
from cxrmate.labs.corrections import corrected
from cxrmate.labs.printouts import read_printout
from cxrmate.labs.tokens import Spelled, sentences
from cxrmate.labs.values import Setting, value_of

generator = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("printout_generator.py"))))
seeded = settings(max_examples=150, derandomize=True, deadline=None)
model = labs.load()


def measured(text):
    return labs.measurements(Document("a", text, model.pairs(text)))


def table(text):
    """Each result's name and the fields that it has."""
    rows = ((m.name, m.comparator, m.value, m.unit, m.range, m.flag) for m in measured(text))
    return [tuple(field for field in row if field is not None) for row in rows]


def marked(text):
    """The fields of the [exam] and the {result} of a text."""
    bare = text.translate(dict.fromkeys(map(ord, "[]{}")))

    def span(marks):
        return Span(*(sum(c not in "[]{}" for c in text[: text.index(mark)]) for mark in marks))

    return labs.measurements(Document("a", bare, (Pair(span("{}"), span("[]")),)))[0]


def test_generated_printouts_are_read_whole():
    for seed in range(80):
        text, expected = generator.printout(generator.DEVELOPMENT, seed)
        assert [v for v in generator.outcomes(text, expected, measured(text)) if v[0] != "right"] == []


def test_the_held_out_printouts_share_no_exam_or_layout():
    def contents(suites):
        exams = (exam for suite in suites for exams in suite.exams.values() for exam in exams.split(";"))
        layouts = {layout for suite in suites for layouts in suite.layouts.values() for layout in layouts}
        return layouts | {exam.split("|")[0].strip() for exam in exams}

    assert not contents(generator.DEVELOPMENT) & contents(generator.HELD_OUT)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("Potassio\t6,1 *\tmmol/L\t3,5-5,1", [("Potassio", 6.1, "mmol/L", "3,5-5,1", "high")]),
        ("Potassio H 6,1 mmol/L 3,5-5,1", [("Potassio", 6.1, "mmol/L", "3,5-5,1", "high")]),
        ("Calcio 7,9 L mg/dL 8,5-10,5", [("Calcio", 7.9, "mg/dL", "8,5-10,5", "low")]),
        ("Calcio\t7,9\tmg/dL\t8,5\t10,5", [("Calcio", 7.9, "mg/dL", "8,5-10,5")]),
        ("Potassio 6,1 H mmol/L 3,5-5,1", [("Potassio", 6.1, "mmol/L", "3,5-5,1", "high")]),
        ("Volume medio\t77\tL\tfL", [("Volume medio", 77, "fL", "low")]),
        ("FVC\t3,2\tL", [("FVC", 3.2, "L")]),
        ("Vitamina A 45 µg/dL 30-80", [("Vitamina A", 45, "µg/dL", "30-80")]),
        ("CA 125 350 U/mL <35", [("CA 125", 350, "U/mL", "<35")]),
        ("CA 15.3 12,1 U/mL <31", [("CA 15.3", 12.1, "U/mL", "<31")]),
        ("Glicemia 120' 140 mg/dL <140", [("Glicemia 120'", 140, "mg/dL", "<140")]),
        ("Anti HIV 1-2 Negativo", [("Anti HIV 1-2",)]),
        ("Gruppo sanguigno\t0 Rh positivo", [("Gruppo sanguigno",)]),
        ("PCR\t≤0,5\tmg/dL\tfino a 0,5", [("PCR", "<=", 0.5, "mg/dL", "fino a 0,5")]),
        ("LDL 160   <115", [("LDL", 160, "<115")]),
        ("Eccesso basi   -3,2   mmol/L   -2 - +2", [("Eccesso basi", -3.2, "mmol/L", "-2 - +2")]),
        ("Hb (g/dL)\t9,1", [("Hb", 9.1, "g/dL")]),
        ("Hb   13,1   g/dL   M: 13-17 F: 12-16", [("Hb", 13.1, "g/dL", "M: 13-17 F: 12-16")]),
        ("Piastrine 131 000 /µL", [("Piastrine", 131000, "/µL")]),
        ("HCV-RNA\t1,2x10^6\tUI/mL", [("HCV-RNA", 1.2, "x10^6 UI/mL")]),
        ("Leucociti\t5-10 per campo", [("Leucociti", "per campo")]),
        ("Neutrofili  65 %  4,5 x10^3/uL", [("Neutrofili", 65, "%"), ("Neutrofili", 4.5, "x10^3/uL")]),
        ("K 4,1 mEq/L     Cl 101 mEq/L", [("K", 4.1, "mEq/L"), ("Cl", 101, "mEq/L")]),
        ("Glucosio\n  Metodo: esochinasi     95   mg/dL", [("Glucosio", 95, "mg/dL")]),
        ("Anticorpi anti\n  perossidasi   35 UI/mL", [("Anticorpi anti perossidasi", 35, "UI/mL")]),
        ("Urea\n38\nmg/dL\n10-50", [("Urea", 38, "mg/dL", "10-50")]),
        ("Ferritina\t\tng/mL\t<400", []),
        ("CA 125\t\tU/mL\t<35", []),
        ("HBsAg\t\t\tNegativo", []),
        ("LDL mg/dL <115", []),
        ("Ferritina\tin corso\tng/mL\t<400", []),
        ("Data prelievo\t12/03/2026", []),
        ("Letto\t12", []),
        ("\t160\tmg/dL\t<115", []),
        ('Urea,"38,5",mg/dL,10-50', [("Urea", 38.5, "mg/dL", "10-50")]),
        ("Ramipril\t5 mg", []),
        ("Obiettivo LDL\t<70\tmg/dL", []),
        ("\t\t\tRischio elevato > 240", []),
    ],
)
def test_a_row_between_two_others(row, expected):
    found = table(f"Sodio\t138\tmmol/L\t135-145\n{row}\nCloro\t99\tmmol/L\t98-107\n")
    assert found == [("Sodio", 138, "mmol/L", "135-145"), *expected, ("Cloro", 99, "mmol/L", "98-107")]


def test_a_rows_spans_are_the_tasks():
    text = "Referto del 01/02/2026\nGlobuli bianchi\t7,2\tx10^3/uL\t4,0-10,0\n"
    assert [[text[slice(*span)] for span in pair] for pair in model.extract(text)] == [["7,2\tx10^3/uL", "Globuli"]]


def test_a_header_says_which_column_has_the_results():
    earlier = "Esame\tPrecedente\tRisultato\nSodio\t130\t138\nCloro\t99\t\nColore\t\tRosso"
    assert table(earlier) == [("Sodio", 138), ("Colore",)]
    assert table("Unità\tRisultato\tEsame\ng/dL\t9,1\tHb") == [("Hb", 9.1, "g/dL")]
    days = "Esame\t12/03/26\t14/03/26\tUnità\nHb\t9,1\t9,8\tg/dL"
    assert table(days) == [("Hb", 9.1, "g/dL"), ("Hb", 9.8, "g/dL")]
    unaligned = "Esame  Risultato  Unità\nNa  138  mmol/L\nTempo di tromboplastina parziale  30  sec"
    assert table(unaligned) == [("Na", 138, "mmol/L"), ("Tempo di tromboplastina parziale", 30, "sec")]


def test_a_letter_has_prose_a_list_and_doses():
    letter = """\
        Esami all'ingresso:
        - Hb 9,6 g/dl in calo
        - Na 138, K 4,1
        - PCR 12 mg/dl

        Terapia alla dimissione:
        - Furosemide 25 mg 1 cp ore 8
        - Ossigeno 2 L/min

        Al controllo le condizioni sono buone. La creatinina era
        1,8 mg/dl e la glicemia
        98 mg/dl."""
    expected = [("Hb", 9.6), ("Na", 138), ("K", 4.1), ("PCR", 12), ("creatinina", 1.8), ("glicemia", 98)]
    assert [row[:2] for row in table(textwrap.dedent(letter))] == expected


@pytest.mark.parametrize("width", range(30, 100, 3))
def test_wrapped_prose_reads_as_prose(width):
    prose = (
        "Donna di 58 anni, giunta per astenia da 3 giorni. Agli esami si segnalano Hb 8,1 g/dl, globuli bianchi "
        "3.200/mmc, creatinina 2,4 mg/dl (v.n. 0,6-1,2), sodio 129 mEq/L, potassio 5,6 mEq/L e PCR nella norma. "
        "Dopo 2 giorni la glicemia era 98 mg/dl e la ferritina 12 ng/ml."
    )
    assert table(textwrap.fill(prose, width, break_on_hyphens=False)) == table(prose) and len(table(prose)) > 6


CELLS = ["Hb", "CA 125", "9,6", "<5", "1.025", "g/dL", "L", "*", "3-5", "Negativo", "Esame", "Risultato", "12/03/2026"]
CELLS += [
    "\t",
    "\t",
    " ",
    " ",
    "   ",
    "|",
    ";",
    ":",
    "\n",
    "\n",
    "\r\n",
    "(",
    ")",
    "-",
    "....",
    "\u00ad",
    '"',
    "/",
    "e",
]


@settings(seeded, max_examples=300)
@given(st.lists(st.sampled_from(CELLS) | st.text(max_size=2), max_size=40).map("".join))
def test_any_text_gives_sound_spans_and_valid_json(text):
    printout = read_printout(text)
    for result, exam in (entry.pair for entry in printout.entries):
        assert exam.start < exam.end <= result.start < result.end <= len(text)
        assert "\n" not in text[result.start : result.end]
        assert not any(start < result.end and exam.start < end for start, end in printout.prose)
    file = io.StringIO()
    labs.write([Document("a", text, model.pairs(text))], file)
    assert all(pair["exam"]["name"] for pair in json.loads(file.getvalue())["pairs"])


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("i [globuli] bianchi erano {7200}", "globuli bianchi"),
        ("[bilirubina] totale massima {3}", "bilirubina totale"),
        ("bilirubina totale 3, [diretta] {2}", "bilirubina diretta"),
        ("dosaggio della vitamina [B12] {180}", "vitamina B12"),
        ("[proteina] C reattiva elevata ({12})", "proteina C reattiva"),
        ("[frazione] di eiezione del {35%}", "frazione di eiezione"),
        ("[CA] 125 {35 U/ml}", "CA 125"),
        ("il [PSA] del paziente saliva a {26}", "PSA"),
        ("{negativa} la [ricerca] del sangue occulto.", "ricerca del sangue occulto"),
        ("[fosfatasa] alcalina de {116}", "fosfatasa alcalina"),
    ],
)
def test_a_name_is_whole(text, name):
    assert marked(text).name == name


@pytest.mark.parametrize(
    ("result", "fields"),
    [
        ("{1,8 mg/dl} (v.n. 0,6-1,2)", (1.8, None, "mg/dl", "0,6-1,2", None)),
        ("{56 U/l}, vn < 32 U/l", (56, None, "U/l", "< 32", None)),
        ("{12 mg/l} (H), poi", (12, None, "mg/l", None, "high")),
        ("{superiore a 450 ms}", (450, ">", "ms", None, None)),
        ("<{0.005} mUI/L", (0.005, "<", "mUI/L", None, None)),
        ("-{11,1 mmol}/l", (-11.1, None, "mmol/l", None, None)),
        ("{679 x 103 / mm3}", (679, None, "x 103 / mm3", None, None)),
        ("{% 42}", (42, None, "%", None, None)),
        ("{6'8 ng/ml}", (6.8, None, "ng/ml", None, None)),
        ("da {2,3} a 0,04 ng/ml", (2.3, None, "ng/ml", None, None)),
        ("{1,2} e 35 sec", (1.2, None, None, None, None)),
        ("{140/90 mm Hg}", (None, None, "mm Hg", None, None)),
        ("140/{90} mmHg", (None, None, "mmHg", None, None)),
        ("{5x10 cm}", (None, None, "cm", None, None)),
        ("{1:80}", (None, None, None, None, None)),
        ("{negativa}", (None, None, None, None, None)),
    ],
)
def test_a_results_fields(result, fields):
    found = marked(f"[esame] {result}.")
    assert (found.value, found.comparator, found.unit, found.range, found.flag) == fields


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Agli esami GB 14.500/mmc.", None),
        ("Agli esami GB 14.500/mmc, Hb 10,2 g/dl.", 14500),
        ("Agli esami GB 14.500/mmc, Hb 10.2 g/dl.", None),
        ("Agli esami LDH 1.250 U/L, Hb 10.2 g/dl.", None),
        ("Agli esami GR 1.820.000/mmc.", 1820000),
        ("GB\t14.500\t/mmc\t4.000-10.000", 14500),
        ("GB\t7,200\t/mm3\nHb\t10.2\tg/dL", 7200),
        ("GR\t4.760\tx10^6/uL\nHb\t10,2\tg/dL", None),
        ("TSH\t2.345\tmUI/L\t0.4-4.0\nHb\t10,2\tg/dL", 2.345),
        ("Peso specifico\t1.025", None),
        ("Peso specifico\t1.025\npH\t5.5", 1.025),
        ("Peso specifico\t1.025\npH\t5,5", None),
    ],
)
def test_thousands_or_decimals_only_where_the_text_settles_it(text, value):
    assert measured(text)[0].value == value


@seeded
@given(st.integers(0, 10**9), st.integers(0, 4), st.booleans(), st.sampled_from([".,", ",.", " ,"]))
def test_a_number_alone_has_its_value_or_none(digits, decimals, is_grouped, marks):
    number = digits / 10**decimals
    written = f"{number:{',' * is_grouped}.{decimals}f}".translate(str.maketrans(",.", marks))
    value = value_of(written, Setting())
    assert value == pytest.approx(number) or (value is None and written[-4] in ".," and len(written) <= 7)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("AST e ALT rispettivamente 85 e 112 U/L.", {"AST": 85, "ALT": 112}),
        ("Agli esami AST e ALT 85 e 112 U/L.", {"AST": 85, "ALT": 112}),
        ("Agli esami GOT/GPT 85/112 U/L.", {"GOT": 85, "GPT": 112}),
        ("Sodio, potassio e cloro rispettivamente di 138, 4,1 e 99.", {"Sodio": 138, "potassio": 4.1, "cloro": 99}),
        ("La urea y la creatinina eran de 80 y 2,1 mg/dl, respectivamente.", {"urea": 80, "creatinina": 2.1}),
        ("CK eta LDH igoera, 205 eta 278, hurrenez hurren.", {"CK": 205, "LDH": 278}),
        ("Sodio 138 mmol/L 135-145 Potassio 5,9 * mmol/L 3,5-5,1", {"Sodio": 138, "Potassio": 5.9}),
    ],
)
def test_lists_pair_in_order(text, expected):
    assert [row[:2] for row in table(text)] == list(expected.items())


@pytest.mark.parametrize(
    ("text", "exam", "result", "is_kept"),
    [
        ("Colture positive per S. aureus", "S", "positive", False),
        ("T. corporea 38 °C", "T", "38", True),
        ("Mantenere INR tra 2 e 3", "INR", "2 e 3", False),
        ("HbA1c 8% (obiettivo < 7%)", "HbA1c", "7%", False),
        ("Esame obiettivo: FC 80", "FC", "80", True),
        ("INR in range terapeutico (2,5)", "INR", "2,5", True),
        ("GOT 56 U/l, vn < 32 U/l", "GOT", "32 U/l", False),
        ("Glicemia del 12/03/2026", "Glicemia", "03/2026", False),
        ("Assume vitamina D 2000 UI", "vitamina", "2000 UI", False),
        ("Ramipril 5 mg", "Ramipril", "5 mg", False),
        ("In terapia, glicemia 120 mg", "glicemia", "120 mg", True),
    ],
)
def test_dates_ranges_doses_and_targets_are_no_results(text, exam, result, is_kept):
    line = Spelled.of(next(sentences(text)))
    link = tuple(line.tokens(at := line.text.index(part), at + len(part)) for part in (result, exam))
    assert corrected(line.sentence, [link]) == [link] * is_kept


def test_json_and_csv_hold_the_same_fields():
    found = list(labs.extract(Document("a", "Base excess\t-3,2 *\tmmol/L\t-2 - +2\nHBsAg\tNegativo"), model))
    lines, sheet = io.StringIO(), io.StringIO()
    labs.write(found, lines)
    labs.write(found, sheet, "csv")
    first, second = json.loads(lines.getvalue())["pairs"]
    fields = {"value": -3.2, "comparator": None, "unit": "mmol/L", "range": "-2 - +2", "flag": "low"}
    assert first["exam"]["name"] == "Base excess" and first["result"].items() > fields.items()
    assert [second["result"][name] for name in fields] == [None] * 5
    header, row, _ = csv.reader(io.StringIO(sheet.getvalue()))
    assert header[7:] == ["name", *fields] and row[7:] == ["Base excess", "-3.2", "", "mmol/L", "'-2 - +2", "low"]


SPANISH = "El paciente ingresa sin fiebre y los análisis fueron normales, con glucosa 145 mg/dl."


def test_another_language_gets_one_notice_without_the_id(caplog):
    texts = ["Agli esami Hb 9 g/dl, PCR nella norma.", SPANISH, SPANISH, "The patient was well and Hb 9.", "Hb 9"]
    list(labs.extract([Document(f"Rossi{i}", text) for i, text in enumerate(texts)], model))
    assert [message.split(",")[0] for message in caplog.messages] == [
        "document 2 seems to be in Spanish",
        "document 4 seems to be in English",
        "2 documents in all seem to be in Spanish",
    ]
    model.extract(SPANISH)
    assert "the text seems to be in Spanish" in caplog.text and "Rossi" not in caplog.text


def test_a_model_knows_each_language_that_it_was_trained_on(notes, tmp_path, caplog):
    labs.train([*notes[:4], Document("es", SPANISH)], light=True).save(tmp_path)
    both = labs.load(tmp_path)
    both.extract(SPANISH)
    assert both.languages == ["it", "es"] and not caplog.messages
