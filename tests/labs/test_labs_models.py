import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForMaskedLM

from cxrmate import labs
from cxrmate.cli.main import main
from cxrmate.labs import crossvalidation, paper_bert
from cxrmate.labs.augmenting import Swapper
from cxrmate.labs.encoder import WordEncoder
from cxrmate.labs.examples import Example, examples
from cxrmate.labs.models import BUNDLED
from cxrmate.labs.resources import read_nomenclature
from cxrmate.labs.settings import Settings
from cxrmate.labs.tokens import sentences

FORMS = {
    "light": {"light": True},
    "crf": {"method": "crf"},
    "ranker": {"encoder": True, "epochs": 12},
    "bert": {"method": "bert", "encoder": True, "epochs": 150},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_method_learns_and_loads_as_saved(form, notes, tiny_encoder, tmp_path):
    options = FORMS[form] | ({"encoder": tiny_encoder} if "encoder" in FORMS[form] else {})
    model = labs.train(notes[:12], **options)
    found = list(labs.extract(notes[12:], model))
    assert labs.score(notes[12:], found).f1 > (
        0.4 if form == "bert" else 0.9
    )  # a frozen random encoder sees no context
    assert model.extract("") == model.extract(" \n") == ()
    model.save(tmp_path / "model")
    assert list(labs.extract(notes[12:], tmp_path / "model")) == found
    assert {path.suffix for path in tmp_path.rglob("*.*")} <= {".json", ".crf", ".safetensors"}
    with pytest.raises(FileExistsError):
        model.save(tmp_path / "model")


def test_the_neural_scorer_learns_by_itself_and_repeats(notes, tiny_encoder):
    first, second = (labs.train(notes, encoder=tiny_encoder, epochs=30).system.neural for _ in range(2))
    sentence = next(sentences("Agli esami: sodio 140 mg/dl."))
    [reading] = first.read([sentence])
    assert [chance > 0.5 for chance in reading.begins] == [token.word == "140" for token in sentence]
    assert [chance > 0.5 for chance in reading.exams([range(4, 8)])[0]] == [t.word == "sodio" for t in sentence]
    assert second.read([sentence])[0].begins == reading.begins


def test_a_sentence_longer_than_the_encoder_is_read_whole(tiny_encoder):
    encoder = WordEncoder.load(tiny_encoder, Settings())
    long, short = sentences("glicemia 9 [MASK] " * 20 + "\n\nsodio")
    pieces = encoder.pieces(long)
    assert len(pieces.windows) > 3 and pieces.shares.any(1).all()
    assert encoder.tokenizer.mask_token_id not in torch.cat(pieces.windows)
    together = encoder.vectors([long, short])
    assert together[0].shape == (len(long), 64)
    torch.testing.assert_close(together[1], encoder.vectors([short])[0])


def test_adaptation_masks_and_learns(notes, tiny_encoder, monkeypatch, caplog):
    monkeypatch.setattr(paper_bert, "ADAPTATION_RATE", 1e-2)
    encoder = WordEncoder.load(tiny_encoder, Settings(), kind=AutoModelForMaskedLM)
    seen = []
    encoder.model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: seen.append(ids[0].flatten()))
    with caplog.at_level("INFO", "cxrmate.labs"):
        paper_bert.adapt(encoder, [example.sentence for example in examples(notes)], 20, random.Random(0))
    ids = torch.cat(seen)
    assert 0.09 < (ids == encoder.tokenizer.mask_token_id).sum() / (ids > 3).sum() < 0.15
    losses = [record.args[-1] for record in caplog.records]
    assert losses[-1] < 0.85 * losses[0]


def test_swapped_mentions_keep_their_labels(notes):
    linked = [example for example in examples(notes) if example.links]

    def pairs(found):
        return {tuple(" ".join(s[i].word for i in span) for span in link) for s, links in found for link in links}

    swapper, rng = Swapper(linked), random.Random(0)
    old, new = pairs(linked), pairs(swapper(example, 1.0, rng) for example in linked)
    assert new - old
    assert all({pair[side] for pair in new} <= {pair[side] for pair in old} for side in (0, 1))


def test_a_list_grows_and_all_its_exams_keep_the_result():
    example = Example(next(sentences("Hb e PCR normali")), [(range(3, 4), range(i, i + 1)) for i in (0, 2)])
    sentence, links = Swapper([example])(example, 1.0, random.Random(0))
    assert len(links) >= 4 and {sentence[result[0]].word for result, _ in links} == {"normali"}
    assert [exam.start for _, exam in links] == [i for i, token in enumerate(sentence) if token.word in ("Hb", "PCR")]


def test_the_crf_records_and_keeps_its_resources(notes, tmp_path):
    import spacy

    rows = ["GLICEMIA [S];CHIMICA CLINICA", "RADIOGRAFIA;RADIOLOGIA", *["DOSAGGIO;CHIMICA CLINICA"] * 6]
    (tmp_path / "table.csv").write_text("\n".join(["PRESTAZ_AMB_DESC;BRANCA_REG_DESC", *rows]))
    assert read_nomenclature(tmp_path / "table.csv") == {"glicemia", "s"}
    strings = [("C1", "ITA", "Sodio"), ("C1", "FRE", "natrium"), ("C2", "ENG", "PCR"), ("C3", "ITA", "due parole")]
    (tmp_path / "MRCONSO.RRF").write_text("".join(f"{c}|{lang}{'|' * 13}{word}|0|N||\n" for c, lang, word in strings))
    (tmp_path / "MRSTY.RRF").write_text("C1|T059|\nC2|T116|\nC2|T999|\nC3|T034|\n")
    nlp = spacy.blank("it")
    nlp.add_pipe("attribute_ruler").add([[{"LOWER": "sodio"}]], {"POS": "NOUN"})
    nlp.to_disk(tmp_path / "spacy")
    resources = {
        "spacy": tmp_path / "spacy",
        "simplemma": True,
        "nomenclature": tmp_path / "table.csv",
        "umls": tmp_path,
    }
    labs.train(notes, "crf", **resources).save(tmp_path / "model")
    (tmp_path / "spacy").rename(tmp_path / "moved")
    (tmp_path / "table.csv").unlink()

    with pytest.raises(ValueError, match="--spacy"):
        labs.load(tmp_path / "model").extract("sodio")
    model = labs.load(tmp_path / "model", spacy=tmp_path / "moved")
    assert model.description["resources"] == list(resources)
    [[sodio, glicemia, negativi, french]] = model.system.resources.features(
        [*sentences("sodio glicemia negativi natrium")]
    )
    assert {"umls=T059", "umls-exam", "pos=NOUN"} < set(sodio) and "umls-exam" not in french
    assert "nomenclature" in glicemia and "lemma=negativo" in negativi
    assert labs.train(notes, "crf").description["resources"] == []


def test_no_fold_trains_on_a_text_that_it_scores(notes, monkeypatch):
    checked = []

    class Spy:
        def __init__(self, training):
            self.texts = {document.text for document in training}

        def extract(self, text):
            checked.append((text in self.texts, len(self.texts)))
            return ()

    monkeypatch.setattr(crossvalidation, "train", Spy)
    assert labs.crossval(notes[:12], 4, fold_seed=3, also=notes[8:]).gold == 72
    assert checked == [(False, 13)] * 12


@pytest.mark.parametrize(
    "options", [{"umls": "x"}, {"method": "crf", "light": True}, {"light": True, "encoder": "x"}, {"language": "en"}]
)
def test_an_option_that_would_do_nothing_is_refused(notes, options):
    with pytest.raises(ValueError, match=r"does not use|must be one of"):
        labs.train(notes, **options)


def test_a_damaged_or_newer_model_is_refused(notes, tmp_path):
    labs.train(notes, light=True).save(tmp_path)
    (tmp_path / "exams.crf").write_bytes((tmp_path / "exams.crf").read_bytes()[:300])
    with pytest.raises(ValueError, match=r"exams\.crf: the file is damaged"):
        labs.load(tmp_path)
    (tmp_path / "labs.json").write_text('{"format_version": 2}')
    with pytest.raises(ValueError, match="newer release"):
        labs.load(tmp_path)


def test_the_commands(corpus, tmp_path, capsys):
    def run(*arguments, code=0):
        assert main(["labs", *map(str, arguments)]) == code
        return capsys.readouterr()

    run("train", corpus, "--method", "crf", "--language", "es", "--output", tmp_path / "model")
    assert "not empty" in run("train", corpus, "--output", tmp_path / "model", code=1).err
    found = run("extract", corpus, "--model", tmp_path / "model", "--format", "pubtator").out
    (tmp_path / "found.txt").write_text(found, encoding="utf-8")
    assert "F1 100.0" in run("score", corpus, tmp_path / "found.txt").out
    folded = run("crossval", corpus, "--light", "--folds", 2, "--json", "--output", tmp_path / "folds.txt").out
    assert json.loads(folded)["f1"] > 0.9 and folded == run("score", corpus, tmp_path / "folds.txt", "--json").out

    (tmp_path / "notes").mkdir()
    for name, content in {"a.txt": b"\xff", "b.txt": b"Agli esami: Hb 9 g/dl.", "c.png": b""}.items():
        (tmp_path / "notes" / name).write_bytes(content)
    output = run("extract", tmp_path / "notes", "--format", "csv", code=1)
    assert output.out.splitlines()[1].endswith("b.txt,Hb,12,14,9 g/dl,15,21,Hb,9,,g/dl,,")
    assert "a.txt: not UTF-8" in output.err and "passed over 1" in output.err


def test_the_bundled_model_is_small_and_needs_no_torch():
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 5e6
    code = "import sys, cxrmate.cli.main as m; m.main(['labs', 'extract', '-']); assert 'torch' not in sys.modules"
    note = "L'obiettività è nella norma.".encode("utf-8-sig")
    output = subprocess.check_output(
        [sys.executable, "-c", code], input=note, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    exam = json.loads(output)["pairs"][0]["exam"]
    assert exam == {"text": "obiettività", "start": 2, "end": 13, "name": "obiettività"}


@pytest.mark.parametrize("language", ["it", "es", "eu"])
def test_our_tokens_can_spell_the_organisers_pairs(language):
    path = Path(os.environ.get("CXRMATE_DATA", "absent"), "labs", language, "training.txt")
    if not path.exists():
        pytest.skip("needs CXRMATE_DATA")
    exact = total = 0
    for document in labs.read(path):
        ours = {
            ((s[r[0]].start, s[r[-1]].end), (s[e[0]].start, s[e[-1]].end))
            for s, links in examples([document])
            for r, e in links
        }
        exact, total = exact + len(ours & set(document.pairs)), total + len(document.pairs)
    assert exact / total > 0.99
