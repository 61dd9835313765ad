import os
import re
import sys
import sysconfig
from subprocess import PIPE, Popen

import httpx
import pytest
from huggingface_hub import HfApi, SpaceCard

from cxrmate.cli.main import main

WATCHED_APP = """
import runpy, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and print(event, flush=True))
runpy.run_path("app.py")
"""


def test_a_space_answers_without_the_installed_package_or_any_connection(
    tiny_model_folder, tmp_path, client, post, files
):
    space = tmp_path / "space"
    assert main(["publish", str(tiny_model_folder), "--space", "--output", str(space)]) == 0
    card = SpaceCard.load(space / "README.md").data
    assert f"gradio=={card.sdk_version}" in (space / "requirements.txt").read_text().split()
    assert "Apache License" in (space / "cxrmate" / "LICENSE").read_text()
    assert not [f for f in space.rglob("*") if f.is_file() and str(tiny_model_folder).encode() in f.read_bytes()]

    # -S leaves out the hook of an editable install, and the Space's own folder comes first in any case.
    environment = os.environ | {"PYTHONPATH": sysconfig.get_path("purelib"), "GRADIO_SERVER_PORT": "0"}
    command = [sys.executable, "-S", "-c", WATCHED_APP]
    with Popen(command, cwd=space, env=environment, stdout=PIPE, stderr=PIPE, text=True) as app:
        try:
            address = next(match[0] for line in app.stderr if (match := re.search(r"http://127.0.0.1:\d+", line)))
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as visitor:
                assert "Try the example" in visitor.get("/").text
                record = post(visitor, files / "one.dcm", agreement="true").json()
        finally:
            app.terminate()
        assert app.stdout.read() == ""
    expected = post(client, files / "one.dcm", agreement="true").json()
    assert record["model"] == "model"
    assert all(record[key] == expected[key] for key in ("findings", "impression", "agreement"))


@pytest.mark.parametrize("public", [False, True])
def test_an_uploaded_space_is_private_by_default(tiny_model_folder, monkeypatch, public):
    created, uploaded = {}, {}

    def upload_folder(self, folder_path, **options):
        uploaded.update(options, names={path.name for path in folder_path.iterdir()})

    monkeypatch.setattr(HfApi, "create_repo", lambda self, name, **options: created.update(options) or name)
    monkeypatch.setattr(HfApi, "upload_folder", upload_folder)
    assert main(["publish", str(tiny_model_folder), "--space", "--repo", "someone/demo", *["--public"] * public]) == 0
    assert (created["repo_type"], created["space_sdk"], created["private"]) == ("space", "gradio", not public)
    assert (uploaded["repo_id"], uploaded["repo_type"]) == ("someone/demo", "space")
    assert uploaded["names"] == {"README.md", "app.py", "requirements.txt", "cxrmate", "model"}
