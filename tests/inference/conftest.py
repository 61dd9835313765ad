import json

import pytest

from cxrmate.cli.main import main


@pytest.fixture
def folder(tmp_path, make_chest):
    """Ten images, a study each."""
    (tmp_path / "in").mkdir()
    for seed in range(10):
        make_chest(seed).save(tmp_path / f"in/{seed}.png")
    return tmp_path / "in"


@pytest.fixture
def command(tiny_model_folder, tmp_path):
    """The arguments of a run into tmp_path/out.jsonl."""

    def arguments(*more, output="out.jsonl"):
        options = ["--model", tiny_model_folder, "--max-new-tokens", 4, "--batch-size", 3, "-o", tmp_path / output]
        return ["generate", *map(str, [*options, *more])]

    return arguments


@pytest.fixture
def run(command, tmp_path):
    """Runs it, and gives the exit status and the records."""

    def run(*more, output="out.jsonl"):
        status = main(command(*more, output=output))
        return status, [json.loads(line) for line in (tmp_path / output).read_text().splitlines()]

    return run
