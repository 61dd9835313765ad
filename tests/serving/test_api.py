import base64
import io
import json
import logging
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from PIL import Image

import cxrmate
from cxrmate.cli.main import main
from cxrmate.inference.reporter import Reporter
from cxrmate.serving import batcher


@pytest.fixture
def model_calls(monkeypatch):
    """Notes each batch, holds the model until `go` is set, and fails on the study whose id is "poison"."""
    calls, records = SimpleNamespace(batches=[], go=threading.Event(), entered=threading.Event()), Reporter.records

    def watched(self, batch):
        calls.batches.append([loaded.study.study_id for loaded in batch])
        calls.entered.set()
        calls.go.wait(30)
        if "poison" in calls.batches[-1]:
            raise RuntimeError("SECRET.png")
        return records(self, batch)

    monkeypatch.setattr(Reporter, "records", watched)
    yield calls
    calls.go.set()


def behind_a_held_request(client, post, files, model_calls, monkeypatch, requests):
    """The answers to `requests`, which all wait in the queue while the model is busy."""
    queued, record = threading.Semaphore(0), batcher.Batcher.record
    monkeypatch.setattr(batcher.Batcher, "record", lambda *arguments: (queued.release(), record(*arguments))[1])
    with ThreadPoolExecutor(len(requests) + 1) as pool:
        pool.submit(post, client, files / "16.png")
        assert model_calls.entered.wait(30)
        answers = [pool.submit(post, client, *paths, **fields) for paths, fields in requests]
        assert all(queued.acquire(timeout=30) for _ in range(len(requests) + 1))
        model_calls.go.set()
        return [answer.result() for answer in answers]


def test_requests_at_once_share_a_batch_and_get_the_commands_reports(
    client, post, files, tiny_model_folder, tmp_path, capsys, request, monkeypatch
):
    studies = [[files / f"{seed + view}.png" for view in range(1 + seed % 2)] for seed in range(16)]
    rows = [{"study_id": str(place), "images": list(map(str, study))} for place, study in enumerate(studies)]
    (tmp_path / "studies.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert main(["generate", str(tmp_path / "studies.jsonl"), "--model", str(tiny_model_folder), "--json"]) == 0
    expected = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert len({record["findings"] for record in expected}) > 4

    model_calls = request.getfixturevalue("model_calls")
    requests = [(study, {"study_id": str(place)}) for place, study in enumerate(studies)]
    answers = behind_a_held_request(client, post, files, model_calls, monkeypatch, requests)
    assert list(map(len, model_calls.batches)) == [1, 16]
    for answer, record, study in zip(answers, expected, studies, strict=True):
        del record["images_digest"]
        assert answer.json() == record | {"images": [path.name for path in study]}


def test_a_study_that_breaks_the_model_fails_alone(client, post, files, model_calls, monkeypatch, caplog):
    requests = [([files / "0.png"], {"study_id": name}) for name in ("a", "poison", "b")]
    answers = behind_a_held_request(client, post, files, model_calls, monkeypatch, requests)
    assert len(model_calls.batches[1]) == 3
    assert [answer.status_code for answer in answers] == [200, 500, 200]
    assert "RuntimeError" in caplog.text
    assert "SECRET" not in caplog.text + answers[1].text


def test_only_those_who_ask_get_agreement(client, post, files, tiny_model_folder, request, monkeypatch):
    [expected] = cxrmate.generate(files / "one.dcm", tiny_model_folder, agreement=True)
    requests = [([files / "one.dcm"], {"agreement": asked}) for asked in ("true", "false")]
    model_calls = request.getfixturevalue("model_calls")
    asked, plain = (a.json() for a in behind_a_held_request(client, post, files, model_calls, monkeypatch, requests))
    assert len(asked["agreement"]) == 14
    assert all(asked[key] == expected[key] for key in ("study_id", "findings", "agreement", "stated", "settings"))
    assert "agreement" not in plain
    assert plain["findings"] == asked["findings"]


def test_previews_are_what_the_model_sees_and_a_copy_counts_once(client, post, files, tiny_model_folder):
    record = post(client, files / "large.dcm", files / "0.png", files / "0.png", previews="true").json()
    assert record["images"] == ["large.dcm", "0.png"]
    fit = cxrmate.load(tiny_model_folder)[1].image_processor.fit
    for name, url in zip(record["images"], record["previews"], strict=True):
        shown = Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/png;base64,"))))
        assert shown.tobytes() == fit(files / name).tobytes()


@pytest.mark.parametrize(
    ("names", "fields", "cause"),
    [
        (["0.png", "notes.txt"], {}, "notes.txt: not a DICOM"),
        (["one.dcm", "two.dcm"], {}, "one.dcm and two.dcm are of different patients"),
        (["0.png"], {"agreement": "perhaps"}, "agreement: "),
        (["0.png"], {"agrement": "true"}, "agrement: no such field"),
    ],
)
def test_bad_input_gets_its_cause(client, post, files, names, fields, cause):
    answer = post(client, *(files / name for name in names), **fields)
    assert answer.status_code == 422
    assert cause in answer.json()["error"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ({}, 415, "multipart"),
        ({"json": {"images": []}}, 415, "multipart"),
        ({"content": b"nonsense", "headers": {"Content-Type": "multipart/form-data; boundary=x"}}, 400, "multipart"),
        ({"files": {"image": ("a.png", b"x")}}, 422, "image: no such field"),
        ({"files": {"images": (None, b"/a/path.png")}}, 422, "images: send"),
        ({"files": {"images": ("a.png", b"")}}, 422, "a.png: an empty file"),
        ({"files": [("images", (f"{n}.png", b"%d" % n)) for n in range(500)]}, 422, "500 images is over"),
        ({"files": {"images": ("a.png", bytes(5 * 2**20))}}, 413, "4 MiB"),
        ({"files": {"images": ("a.png", bytes(30 * 2**20))}, "headers": {"Connection": "close"}}, 413, "4 MiB"),
    ],
)
def test_bad_requests_get_their_cause(client, arguments, status, cause):
    answer = client.post("/v1/reports", **arguments)
    assert (answer.status_code, cause in answer.json()["error"]) == (status, True), answer.text


def upload_in_chunks(client, chunks):
    def body():
        yield b'--x\r\nContent-Disposition: form-data; name="images"; filename="a.png"\r\n\r\n'
        yield from chunks

    return client.post("/v1/reports", content=body(), headers={"Content-Type": "multipart/form-data; boundary=x"})


def test_the_size_limit_holds_without_a_stated_length(client):
    assert upload_in_chunks(client, [bytes(2**20)] * 5).status_code == 413


def test_a_stalled_upload_loses_its_place(client, monkeypatch):
    monkeypatch.setattr("cxrmate.serving.gate.STALL_SECONDS", 0.05)
    assert upload_in_chunks(client, (time.sleep(0.5) or b"x" for _ in range(1))).status_code == 408


def test_a_full_queue_refuses_and_recovers(start, post, files, model_calls):
    with start(queue_size=1) as client, ThreadPoolExecutor(1) as pool:
        first = pool.submit(post, client, files / "0.png")
        assert model_calls.entered.wait(30)
        refused, health = post(client, files / "1.png"), client.get("/health")
        model_calls.go.set()
        assert (refused.status_code, refused.headers["Retry-After"], health.status_code) == (503, "1", 200)
        assert [first.result().status_code, post(client, files / "1.png").status_code] == [200, 200]


def test_nothing_is_left_on_disk_or_in_the_log(client, post, files, tmp_path, monkeypatch, caplog):
    opened, temporary_file = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **kw: opened.append(temporary_file(**kw)) or opened[-1])
    with caplog.at_level(logging.INFO):
        record = post(client, files / "large.dcm").json()
        post(client, files / "large.dcm", files / "notes.txt")
        post(client, files / "large.dcm", unknown="1")
        upload_in_chunks(client, [bytes(2**20)] * 5)
        client.get("/health")
    assert [file.closed for file in opened] == [True] * 4
    assert not list(tmp_path.iterdir())
    assert "/v1/reports 200" in caplog.text
    assert not any(text in caplog.text for text in ("large", "notes", "SECRET", record["study_id"], record["findings"]))


def test_the_description_covers_the_request_and_the_answers(client):
    description = client.get("/openapi.json").json()
    assert description["paths"].keys() == {"/health", "/v1/reports"}
    operation = description["paths"]["/v1/reports"]["post"]
    assert operation["requestBody"]["content"].keys() == {"multipart/form-data"}
    assert operation["responses"].keys() >= {"200", "413", "422", "503"}
    assert description["components"]["schemas"]["StudyForm"]["required"] == ["images"]
