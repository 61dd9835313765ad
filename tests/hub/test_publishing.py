import ast
import base64
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import ModelCard, constants
from PIL import Image, PngImagePlugin

from cxrmate.cli.main import main

SECTIONS = "findings", "impression", "truncated"


@pytest.fixture(scope="module")
def images(make_image, tmp_path_factory):
    folder, header = tmp_path_factory.mktemp("images"), PngImagePlugin.PngInfo()
    header.add_text("Patient", "SECRET-NAME")
    paths = [folder / "SECRET-NAME.png", folder / "lateral.png"]
    for seed, path in enumerate(paths):
        make_image(seed).convert("RGB").save(path, pnginfo=header)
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
