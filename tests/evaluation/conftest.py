import json
import random
import re

import pytest

from cxrmate.cli.main import main

FINDINGS = ["effusion", "pneumothorax", "nodule", "consolidation", "edema", "fracture", "atelectasis"]
PLACES = ["on the left", "on the right", "at the apex", "at the base", "behind the clavicle"]


def made_up_studies(count, seed):
    choose = random.Random(seed)
    for number in range(count):
        (seen, unseen), place = choose.sample(FINDINGS, 2), choose.choice(PLACES)
        findings = f"Some {seen} shows {place}, over {choose.randint(1, 9)} cm. We find no {unseen}."
        yield {"study_id": f"s{number}", "findings": findings, "impression": f"Definite {seen} {place}."}


@pytest.fixture
def studies():
    return list(made_up_studies(60, seed=0))


@pytest.fixture
def guesses():
    """Reports that were written without a look at `studies`."""
    return lambda seed=1: list(made_up_studies(60, seed))


@pytest.fixture
def save(tmp_path):
    def write(name, records):
        path = tmp_path / f"{name}.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    return write


@pytest.fixture
def command(save, capsys):
    """Runs `cxrmate evaluate` on records. Gives what it printed, after checking the exit status."""

    def run(predictions, references, *options, status=0):
        files = [save("predictions", predictions), save("references", references)]
        assert main(["evaluate", *map(str, [*files, "--resamples", 200, *options])]) == status
        printed = capsys.readouterr()
        assert not (printed.out if status else re.sub(r"\r[^\r\n]*", "", printed.err))  # but a progress bar
        return printed.err if status else json.loads(printed.out) if "--json" in options else printed.out

    return run
