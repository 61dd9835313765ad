import csv
import errno
import json
import random
import resource
import shutil
import subprocess
import sys

import pytest

from cxrmate.cli.main import main
from cxrmate.data.manifest import read_manifest
from cxrmate.files.locking import hold_path
from cxrmate.inference import job
from cxrmate.inference.settings import images_digest


def test_a_file_cut_anywhere_is_finished_to_the_same_bytes(run, folder, tmp_path):
    (folder / "3.png").write_bytes(b"broken")
    run(folder)
    whole = (tmp_path / "out.jsonl").read_bytes()
    line = whole.index(b"\n")
    for cut in [0, 5, line, line + 1, len(whole) - 1, len(whole), *random.Random(0).sample(range(len(whole)), 5)]:
        (tmp_path / "out.jsonl").write_bytes(whole[:cut] + bytes(9 * (cut % 3 == 0)))
        assert run(folder)[0] == 3
        assert (tmp_path / "out.jsonl").read_bytes() == whole
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out.jsonl"]


def test_a_full_disk(run, command, tiny_manifest, tmp_path, capsys):
    _, expected = run(tiny_manifest, output="unbroken.jsonl")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1500, limits[1]))
    try:
        status = main(command(tiny_manifest))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1
    assert "the same command will finish the run" in capsys.readouterr().err
    assert (tmp_path / "out.jsonl").stat().st_size == 1500
    assert run(tiny_manifest) == (0, expected)


def test_a_full_disk_while_the_file_is_put_in_order(run, tiny_manifest, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copymode", full)
        status, unordered = run(tiny_manifest)
    assert status == 1
    assert [path.name for path in tmp_path.iterdir()] == ["out.jsonl"]
    assert run(tiny_manifest) == (0, sorted(unordered, key=lambda record: int(record["study_id"])))


def test_failed_studies_are_tried_again_and_new_ones_added(run, folder, tmp_path):
    _, expected = run(folder, output="unbroken.jsonl")
    kept = {name: (folder / name).read_bytes() for name in ("2.png", "5.png")}
    (folder / "2.png").write_bytes(b"")
    (folder / "5.png").unlink()
    assert run(folder)[0] == 3
    for name, content in kept.items():
        (folder / name).write_bytes(content)
    assert run(folder) == (0, expected)


def test_a_finished_run_loads_no_model_even_after_a_move(run, folder, monkeypatch):
    finished = run(folder)
    monkeypatch.delattr(job, "load")
    assert run(folder.rename(folder.with_name("moved"))) == finished


def test_other_runs_and_other_files_are_left_alone(run, command, folder, tmp_path, make_model, make_chest, capsys):
    run(folder)
    for part in make_model(seed=1):
        part.save_pretrained(tmp_path / "other")
    same_names = shutil.copytree(folder, tmp_path / "same names")
    make_chest(99).save(same_names / "4.png")
    (tmp_path / "manifest").write_text('{"study_id": "0.png", "images": ["in/0.png"]}')
    (tmp_path / "notes").write_text("my notes")
    for output, arguments, cause in (
        ("out.jsonl", [folder, "--model", tmp_path / "other"], "another model"),
        ("out.jsonl", [folder, "--num-beams", 1], "other settings"),
        ("out.jsonl", [folder, "--dtype", "bfloat16"], "other settings"),
        ("out.jsonl", [folder / "0.png"], "not in this input"),
        ("out.jsonl", [same_names], "other images"),
        ("manifest", [tmp_path / "manifest"], "not a record"),
        ("notes", [folder], "not a record"),
        ("in/0.png", [folder], "not a record"),
    ):
        before = (tmp_path / output).read_bytes()
        assert main(command(*arguments, output=output)) == 1
        assert cause in capsys.readouterr().err
        assert (tmp_path / output).read_bytes() == before


def test_csv_holds_the_same_reports(run, command, folder, tmp_path):
    (folder / "0.png").rename(folder / "=é.png")
    (folder / "3.png").write_bytes(b"broken")
    _, records = run(folder)
    assert main(command(folder, output="out.csv")) == 3
    rows = list(csv.DictReader((tmp_path / "out.csv").open(encoding="utf-8-sig", newline="")))
    assert rows[-1]["study_id"] == "'=é.png"
    assert [row["error"] for row in rows] == [record.get("error", "") for record in records]
    as_csv, as_json = (read_manifest(tmp_path / name) for name in ("out.csv", "out.jsonl"))
    assert [(s.study_id, s.images, s.report) for s in as_csv] == [(s.study_id, s.images, s.report) for s in as_json]


def test_csv_is_resumed_and_never_overwritten(command, folder, tmp_path, monkeypatch, capsys):
    def stop(*_):
        raise KeyboardInterrupt

    assert main(command(folder, output="unbroken.csv")) == 0
    kept = (folder / "3.png").read_bytes()
    (folder / "3.png").write_bytes(b"broken")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copymode", stop)
        assert main(command(folder, output="out.csv")) == 3
        (folder / "3.png").write_bytes(kept)
        assert main(command(folder, output="out.csv")) == 130
    monkeypatch.delattr(job, "load")
    assert main(command(folder, output="out.csv")) == 0
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "unbroken.csv").read_bytes()

    (tmp_path / "mine.csv").write_text("study_id,image\n0.png,in/0.png\n")
    for output, options, cause in (("mine.csv", [], "not a record"), ("out.csv", ["--num-beams", 1], "other settings")):
        before = (tmp_path / output).read_bytes()
        assert main(command(folder, *options, output=output)) == 1
        assert cause in capsys.readouterr().err
        assert (tmp_path / output).read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "mine.csv", "out.csv", "unbroken.csv"]


def test_two_runs_cannot_write_one_file(command, folder, tmp_path, capsys):
    with hold_path(tmp_path / "out.jsonl"):
        assert main(command(folder)) == 1
    assert "another process is writing it" in capsys.readouterr().err


def test_the_digest_in_stored_records_stays_valid(tmp_path):
    (tmp_path / "a").write_bytes(bytes(range(251)) * 99)
    assert images_digest([str(tmp_path / "a")]) == "2eea8e48dec80627"


def test_two_processes_finish_what_one_began(run, command, tiny_manifest, tmp_path):
    pytest.importorskip("accelerate")
    _, expected = run(tiny_manifest, "--device", "cpu")
    (tmp_path / "out.jsonl").write_text(json.dumps(expected[0]) + "\n")
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    launch += ["--main_process_port", "0", "--no_python", shutil.which("cxrmate", path=sys.prefix + "/bin")]
    result = subprocess.run([*launch, *command(tiny_manifest, "--device", "cpu")], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("12 of 12 studies have a report, 1 of them from an earlier run") == 1
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == expected
