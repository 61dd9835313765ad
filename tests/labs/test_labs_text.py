import csv
import io
import json
import random
import unicodedata
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrmate import labs
from cxrmate.labs import Document, Pair, Span, inputs, pubtator
from cxrmate.labs.examples import examples, tagged
from cxrmate.labs.linking import nearest_links
from cxrmate.labs.ranking import Thresholds, likely_results, ranked_links
from cxrmate.labs.tokens import MAX_SENTENCE, sentences, span_of, spelling

seeded = settings(max_examples=150, derandomize=True, deadline=None)
PIECES = ["Hb 9,6 g/dl", "creati\u00adnina 1.2 mg/dl", "attivita\u0300 55%", "negativa", "\r\n", "\n", "\r", "\t", ". "]
PIECES += [" ", "  ", ", ", "|t|", "\u00a0", "\u00ad", "\u0301", "\U0001f9ea", "=", '"', "\u2028"]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join)


@st.composite
def documents(draw):
    text = draw(texts)
    span = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(
        lambda ends: Span(*sorted(ends))
    )
    return Document("a 1", text, tuple(draw(st.lists(st.builds(Pair, span, span), max_size=3))) if text else ())


def written(found, format):
    file = io.StringIO(newline="")
    labs.write(found, file, format)
    return file.getvalue()


def words(text):
    return [[token.word for token in sentence] for sentence in sentences(text)]


@pytest.fixture(scope="module")
def bundled():
    return labs.load()


@seeded
@given(texts)
def test_tokens_cover_all_that_is_visible_in_order(text):
    last = 0
    for token in (token for sentence in sentences(text) for token in sentence):
        assert last <= token.start < token.end
        assert token.word == spelling(text[token.start : token.end]) != ""
        assert all(c.isspace() or unicodedata.category(c) in ("Cc", "Cf") for c in text[last : token.start])
        last = token.end
    assert not words(text[last:])


def test_tokens_and_sentences():
    assert words("PA 160/90, F.C. 55%; EBV-DNA 1,5mg/dL. Poi\r\nE. Coli, bil. tot. 2\r\n\r\ndell'Hb") == [
        ["PA", "160", "/", "90", ",", "F.C.", "55%", ";", "EBV-DNA", "1,5", "mg", "/", "dL", "."],
        ["Poi", "E", ".", "Coli", ",", "bil", ".", "tot", ".", "2"],
        ["dell", "'", "Hb"],
    ]


def test_a_long_list_is_cut_at_line_ends():
    found = words("Hb 9 g\n" * 500)
    assert max(map(len, found)) <= MAX_SENTENCE
    assert {sentence[0] for sentence in found} == {"Hb"} and sum(map(len, found)) == 1500


@seeded
@given(texts)
def test_every_offset_gives_back_its_text(bundled, text):
    text += "\r\n\r\nAgli esami creati\u00adnina 1.2 mg/dl."
    found = [Document("a", text, bundled.extract(text))]
    pairs = json.loads(written(found, "jsonl"))["pairs"]
    assert (pairs[-1]["exam"]["text"], pairs[-1]["result"]["text"]) == ("creati\u00adnina", "1.2 mg/dl")
    rows = list(csv.DictReader(io.StringIO(written(found, "csv"), newline="")))
    for pair, row in zip(pairs, rows, strict=True):
        for name, span in pair.items():
            assert text[span["start"] : span["end"]] == span["text"]
            assert (int(row[f"{name}_start"]), int(row[f"{name}_end"])) == (span["start"], span["end"])
            assert row[name].replace("'", "") == span["text"].replace("'", "")


@seeded
@given(st.integers(0, 10**6))
def test_accents_hyphens_and_line_ends_change_no_pair(bundled, seed):
    rng = random.Random(seed)
    clean = "Agli esami l'attività protrombinica è 55%, glicemia 98 mg/dl e PCR nella norma. L'obiettività è negativa."
    noisy = "".join(
        rng.choice([" ", "\r\n", "  "])
        if c == " "
        else unicodedata.normalize("NFD", c) + "\u00ad" * (rng.random() < 0.1)
        for c in clean
    )
    expected, found = (
        [[words(text[start:end]) for start, end in pair] for pair in bundled.extract(text)] for text in (clean, noisy)
    )
    assert found == expected and len(expected) >= 3


@seeded
@given(documents(), st.sampled_from(["\n", "\r\n"]))
def test_pubtator_survives_a_round_trip(document, ending):
    content = written([document], "pubtator")
    assert pubtator.is_pubtator(content)
    [back] = pubtator.parse(content.replace("\n", ending), "file")
    assert back == Document(document.id, pubtator.BREAKS.sub(" ", document.text), document.pairs)
    assert len(back.text) == len(document.text) and written([back], "pubtator") == content


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1\tREL\t3-4", "expected"),
        ("1\tREL\t3-x\t0-2", "expected"),
        ("1|a|an abstract", "expected"),
        ("2\tREL\t3-4\t0-2", "this id"),
        ("1\tREL\t3-40\t0-2", "not a span"),
        ("1\tREL\t4-3\t0-2", "not a span"),
        ("1\tREL\t3-4\t0-2\tHb\t9", "do not give"),
        ("1|t|again", "same id"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, line, cause):
    path = tmp_path / "bad.txt"
    path.write_text(f"1|t|Hb 9 Rossi\n1\tREL\t3-4\t0-2\n{line}\n")
    with pytest.raises(ValueError, match=f"bad.txt: line 3: .*{cause}") as error:
        list(labs.extract(path))
    assert "Rossi" not in str(error.value)


def test_pubtator_as_people_save_it():
    expected = [Document("1", "Hb 9 g", (Pair(Span(3, 6), Span(0, 2)),))]
    for line in ["1\tREL\t3-6\t0-2", "1   REL   3-6   0-2   9 g   Hb", "1\tREL\t3-6\t0-2\t\t"]:
        assert pubtator.parse(f"\n1|t|Hb 9 g\r\n{line}\r\n \r\n", "file") == expected


@pytest.mark.parametrize("text", ["=1+1", "+ 3", "-2.8 SDS", "@SUM(A1)", " =1", "\t=1", "a;=1"])
def test_no_cell_is_a_formula(text):
    content = written([Document(text, text, (Pair(Span(0, len(text)), Span(0, len(text))),))], "csv")
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(content, newline=""), delimiter=separator):
            assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row if cell != "-2.8")  # a value
    assert content.count("'") == 4


@pytest.mark.parametrize(
    ("content", "cause"), [("è".encode("cp1252"), "not UTF-8"), (b"a\0b", "not plain"), (b"a" * 101, "larger than")]
)
def test_a_file_that_is_not_a_note_is_refused(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(inputs, "MAX_BYTES", 100)
    (tmp_path / "note.txt").write_bytes(content)
    with pytest.raises(ValueError, match=f"note.txt: {cause}"):
        list(labs.extract(tmp_path))


def test_labels_become_tags_and_back(notes):
    for note in notes:
        found = list(examples([note]))
        assert {Pair(span_of(s, r), span_of(s, e)) for s, links in found for r, e in links} == set(note.pairs)
        assert all(tagged(example.tags(), "result") == example.results for example in found)


def test_the_papers_rule_links_both_ways():
    tags = ["B-exam", "O", "B-exam", "B-result", "I-result", "B-exam", "O", "B-result", "O", "B-result"]
    assert {(result.start, exam.start) for result, exam in nearest_links(tags)} == {
        (3, 0),
        (3, 2),
        (3, 5),
        (7, 5),
        (9, 5),
    }
    assert nearest_links(["B-result", "O"]) == []


def test_a_result_is_its_likeliest_whole_span():
    begins, continues = [0.3, 0.6, 0, 0, 0, 0.9], [0, 0.3, 0.9, 0.1, 0.5, 0]
    assert list(likely_results(begins, continues, 0.2)) == [range(1, 3), range(5, 6)]


def test_a_further_exam_needs_a_high_chance_and_no_better_result():
    sentence = next(sentences("Hb VES PCR normali Na K 4"))
    chances = [[0.9, 0.4, 0.1, 0, 0.5, 0, 0], [0, 0, 0, 0, 0.55, 0.9, 0]]
    reading = SimpleNamespace(begins=[0, 0, 0, 1, 0, 0, 1], continues=[0] * 7, exams=lambda _: chances)
    links = ranked_links(sentence, [reading], Thresholds(0.5, 0.2, 0.3, 0.6))
    assert [(result.start, exam.start) for result, exam in links] == [(3, 0), (3, 1), (6, 5)]


def test_scores_count_exact_pairs_once():
    a, b, c = (Pair(Span(3, end), Span(0, 2)) for end in (4, 5, 6))
    gold = [Document("1", "Hb 9 g", (a, b)), Document("2", "Hb 9 g"), Document("3", "Hb 9 g", (a,))]
    found = labs.score(gold, [Document("1", "Hb 9 g", (a, a, c)), Document("2", "Hb 9 g", (a, b))])
    assert (found.precision, found.recall, found.f1) == pytest.approx((1 / 4, 1 / 3, 2 / 7))
    assert found.f1_interval[0] < found.f1 < found.f1_interval[1]
    for wrong, cause in [(Document("4", "Hb 9 g"), "an id"), (Document("1", "Hb 8 g"), "another text")]:
        with pytest.raises(ValueError, match=cause):
            labs.score(gold, [wrong])
