import subprocess
import sys

import pytest

from cxrmate.files.folders import new_folder
from cxrmate.files.locking import hold_folder

WRITER = """
import pathlib, sys
from cxrmate.files.folders import new_folder
with new_folder(pathlib.Path(sys.argv[1])) as draft, new_folder(draft) as inner:
    (inner / "weights").write_text("old")
    print(flush=True)
    input()
"""


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def test_a_live_draft_is_left_alone_and_a_killed_one_is_cleared(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path / "model"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(ValueError, match="model: another process is writing it"), new_folder(tmp_path / "model"):
            pass
        writer.kill()
    assert list(tmp_path.rglob("weights"))
    with new_folder(tmp_path / "model") as draft:
        (draft / "new").touch()
    assert names(tmp_path) == ["model", "model/new"]


def test_a_failure_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), new_folder(tmp_path / "model") as draft:
        (draft / "weights").touch()
        raise KeyboardInterrupt
    assert names(tmp_path) == []


def test_files_that_arrive_meanwhile_are_kept(tmp_path):
    (tmp_path / "model").mkdir()
    with pytest.raises(FileExistsError, match="not empty"), new_folder(tmp_path / "model"):
        (tmp_path / "model/mine").touch()
    assert names(tmp_path) == ["model", "model/mine"]


def test_a_folder_has_one_holder_at_a_time(tmp_path):
    for _ in range(2):
        with hold_folder(tmp_path / "run"), pytest.raises(ValueError, match="another process"):
            hold_folder(tmp_path / "run").__enter__()
    assert names(tmp_path) == ["run"]
