import ast
import base64
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import HfApi, ModelCard, constants
from PIL import Image, PngImagePlugin

from cxrmate.cli.main import main
from cxrmate.files.text import printable
from cxrmate.hub.card import GENERATED_FROM_HERE
from cxrmate.hub.locating import locate
from cxrmate.processing_cxrmate import CXRMateProcessor

from ..images.dicom_files import dicom

SECTIONS = "findings", "impression", "truncated"


@pytest.fixture(scope="module")
def images(make_chest, tmp_path_factory):
    folder, header = tmp_path_factory.mktemp("images"), PngImagePlugin.PngInfo()
    header.add_text("Patient", "SECRET-NAME")
    paths = [folder / "SECRET-NAME.png", folder / "lateral.png"]
    for seed, path in enumerate(paths):
        make_chest(seed).convert("RGB").save(path, pnginfo=header)
    for study in ("1.1", "1.2"):
        (folder / study).write_bytes(dicom(np.asarray(make_chest(2)), StudyInstanceUID=study))
    return list(map(str, paths))


@pytest.fixture(scope="module")
def published(tiny_model_folder, images, tmp_path_factory):
    folder = tmp_path_factory.mktemp("published") / "model"
    assert main(["publish", str(tiny_model_folder), "--output", str(folder), "--example", images[0]]) == 0
    return folder


def use_without_cxrmate(folder, images, **environment):
    environment |= {
        "HF_MODULES_CACHE": str(folder.with_name("modules")),
        "HF_HUB_OFFLINE": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    command = [sys.executable, Path(__file__).with_name("outsider.py"), *images]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True, input="")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def outside(published, images):
    return use_without_cxrmate(published, images)


@pytest.fixture(scope="module")
def expected(tiny_model_folder, images, tmp_path_factory):
    """The command line's reports."""
    folder = tmp_path_factory.mktemp("cli")
    rows = [{"study_id": "a", "images": images[:1]}, {"study_id": "b", "images": images}]
    (folder / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    arguments = [folder / "in.jsonl", "--model", tiny_model_folder, "--output", folder / "out.jsonl"]
    assert main(["generate", *map(str, arguments)]) == 0
    records = sorted(map(json.loads, (folder / "out.jsonl").read_text().splitlines()), key=lambda r: r["study_id"])
    return [{name: record[name] for name in SECTIONS} for record in records]


@pytest.mark.parametrize("way", ["AutoModel", "AutoModelForImageTextToText", "pipeline", "batched pipeline", "handler"])
def test_without_cxrmate_it_writes_the_command_lines_reports(outside, expected, way):
    assert outside[way] == expected
    assert expected[0] != expected[1]


def test_transformers_own_pipeline_keeps_the_sections_apart(outside, expected):
    text = expected[0]["findings"] + f"\n\nIMPRESSION: {expected[0]['impression']}" * bool(expected[0]["impression"])
    assert outside["image-text-to-text"] == [text, text]


def test_the_handler_takes_parameters_and_never_opens_a_path(outside):
    assert outside["handler impression"]["impression"]
    assert not outside["handler impression"]["findings"]
    assert len(outside["handler refusals"]) == 3


@pytest.mark.parametrize("way", ["pipeline", "handler"])
def test_without_cxrmate_it_checks_pictures_and_studies(outside, way):
    negative, forced, two_studies, joined, nothing = outside[f"{way} checks"]
    assert "looks like a negative" in negative
    assert forced["findings"]
    assert "looks like a negative" in forced["warnings"][0]
    assert "different studies" in two_studies
    assert joined.keys() == set(SECTIONS)
    assert "no image" in nothing


def test_an_example_must_be_a_chest(tiny_model_folder, make_image, tmp_path, capsys):
    make_image(0).save(tmp_path / "a.png")
    command = ["publish", *map(str, [tiny_model_folder, "--output", tmp_path / "out", "--example", tmp_path / "a.png"])]
    assert main(command) == 1
    assert "a.png: it does not look like a chest X-ray" in capsys.readouterr().err
    assert main([*command, "--any-image"]) == 0


def test_the_cards_example_and_widget_show_what_the_model_writes(published, outside, expected):
    assert ast.literal_eval(outside["card"]) == expected[0]
    data = ModelCard.load(published / "README.md").data
    assert (data.library_name, data.pipeline_tag, data.license) == ("transformers", "image-text-to-text", "unknown")
    [example] = data.widget
    assert expected[0]["findings"] in example["output"]["text"]
    assert not Image.open(published / example["src"]).info


def test_nothing_names_the_patient_or_this_machine(published, tiny_model_folder):
    for file in filter(Path.is_file, published.rglob("*")):
        content = file.name.encode() + file.read_bytes()
        assert b"SECRET" not in content
        assert str(tiny_model_folder.parent).encode() not in content


def test_the_requirements_are_those_of_the_published_code(published):
    lines = (published / "requirements.txt").read_text().split()
    needs = {re.match(r"[\w-]+", line)[0] for line in lines}
    code = "\n".join(path.read_text() for path in published.glob("*.py"))
    imported = set(re.findall(r"^ *(?:import (?=[\w.]+(?: as \w+)?(?: +#.*)?$)|from (?=\S+ import ))(\w+)", code, re.M))
    providers = packages_distributions()
    used = {providers[module][0].lower() for module in imported - sys.stdlib_module_names}
    assert used - {"huggingface_hub", "safetensors", "tokenizers"} == needs - {"jinja2"}  # transformers brings those
    assert any(re.fullmatch(r"transformers.*<6", line) for line in lines)


@pytest.fixture
def publish(images, tmp_path):
    """Publishes a model's folder, after changes to its config, and gives the card."""

    def run(source, name="new", status=0, **config):
        copy = shutil.copytree(source, tmp_path / f"{name}-source")
        (copy / "config.json").write_text(json.dumps(json.loads((copy / "config.json").read_text()) | config))
        assert main(["publish", str(copy), "--output", str(tmp_path / name), "--example", images[0]]) == status
        return None if status else ModelCard.load(tmp_path / name / "README.md")

    return run


def test_the_title_the_licence_and_the_text_that_is_shown(publish, tiny_model_folder, tmp_path, capsys):
    card = publish(tiny_model_folder, "my-model", weights_license="other", weights_notice="Research only.")
    assert card.text.strip().startswith("# my-model\n")
    assert card.data.license_name and "Research only." in (tmp_path / "my-model" / card.data.license_link).read_text()
    shown = capsys.readouterr().err
    assert all(printable(line) in shown for line in card.data.widget[0]["output"]["text"].split("\n"))
    assert publish(tmp_path / "my-model", "renamed").text.strip().startswith("# renamed\n")
    publish(tiny_model_folder, "no-terms", status=1, weights_license="other")
    assert "needs its terms" in capsys.readouterr().err


def test_a_card_stays_only_until_the_model_is_trained_further(publish, tiny_model_folder, tmp_path):
    publish(tiny_model_folder, "first", training_data=["8 studies"], weights_notice="Trained on A.")
    card = tmp_path / "first/README.md"
    card.write_text(card.read_text().replace(GENERATED_FROM_HERE, f"Its F1 is 0.9.\n\n{GENERATED_FROM_HERE}"))
    assert "F1 is 0.9" in publish(card.parent, "same").text
    tuned = publish(card.parent, "tuned", training_data=["8 studies", "8 studies"]).text
    assert "F1 is 0.9" not in tuned
    assert "1. 8 studies\n2. 8 studies\n" in tuned
    assert "may not name all of their data:\n\n> Trained on A." in tuned

    shutil.copyfile(locate("openi-small") / "README.md", card)
    assert "openi-small" not in publish(card.parent, "from-bundled", training_data=["8 studies"] * 9).text


def test_a_learned_signature_never_goes_up(publish, tiny_model_folder, images, monkeypatch, capsys):
    report = {"findings": "Clear.", "impression": "Normal. Electronically signed by A. Invented", "truncated": False}
    monkeypatch.setattr(CXRMateProcessor, "decode_reports", lambda *_: [report])
    monkeypatch.delattr(HfApi, "create_repo")
    assert "Invented" not in str(publish(tiny_model_folder))
    assert "do not share" in capsys.readouterr().err
    assert main(["publish", str(tiny_model_folder), "--repo", "someone/model", "--example", images[0]]) == 1
    assert "not uploaded" in capsys.readouterr().err


@pytest.mark.skipif("CXRMATE_OLDEST" not in os.environ, reason="CXRMATE_OLDEST names no folder with transformers 5.17")
def test_the_oldest_transformers_writes_the_same_tokens(published, images, outside):
    oldest = use_without_cxrmate(published, images, PYTHONPATH=os.environ["CXRMATE_OLDEST"])
    assert oldest["transformers"].startswith("5.17.")
    assert oldest["transformers"] != outside["transformers"]
    assert oldest["tokens"] == oldest["stock tokens"]
    assert {**oldest, "transformers": None} == {**outside, "transformers": None}


class StandInHub(BaseHTTPRequestHandler):
    """As much of the Hub's API as one upload needs. It asks for every file inline."""

    def do_POST(self):
        body, address = self.rfile.read(int(self.headers["Content-Length"])), self.server.address
        if self.path.endswith("/repos/create"):
            self.server.created.append(json.loads(body))
            answer = {"url": f"{address}/someone/model"}
        elif "/preupload/" in self.path:
            files = json.loads(body)["files"]
            answer = {"files": [{"path": f["path"], "uploadMode": "regular", "shouldIgnore": False} for f in files]}
        elif "/commit/" in self.path:
            files = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
            self.server.files |= {file["path"]: base64.b64decode(file["content"]) for file in files}
            answer = {"commitUrl": f"{address}/someone/model/commit/{'0' * 40}", "commitOid": "0" * 40}
        else:
            answer = {}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("public", [False, True])
def test_an_upload_is_whole_and_private_by_default(tiny_model_folder, published, images, monkeypatch, public):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandInHub) as hub:
        hub.address, hub.created, hub.files = f"http://127.0.0.1:{hub.server_port}", [], {}
        monkeypatch.setattr(constants, "ENDPOINT", hub.address)
        monkeypatch.setenv("HF_TOKEN", "hf_stand_in")
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        arguments = [str(tiny_model_folder), "--repo", "someone/model", "--example", images[0]]
        status = main(["publish", *arguments, *["--public"] * public])
        hub.shutdown()
    assert status == 0
    [created] = hub.created
    assert (created.get("private") or created.get("visibility") == "private") == (not public)
    assert hub.files.keys() == {
        file.relative_to(published).as_posix() for file in published.rglob("*") if file.is_file()
    }
    assert hub.files["model.safetensors"] == (published / "model.safetensors").read_bytes()
    assert b"name = 'someone/model'" in hub.files["README.md"]
