import json
import os
import random
from pathlib import Path

import pytest

SENTENCES = [
    "Both lungs look well aerated.",
    "A 2.5 cm nodule (new) overlies the lingula.",
    "Gross cardiomegaly, with oedema in 40% of each lung.",
    "Neither effusion nor pneumothorax can be found.",
    "The drain's tip lies <5 mm from the apex.",
    "Streaks of atelectasis/scarring run across the bases.",
    "An old fracture deforms the sixth rib.",
    "Opacities are spreading; compare the earlier films.",
]
AWKWARD = [
    "",
    " \n\t",
    ".",
    "Effusion",
    "Nódulo pulmonar de 5 mm; ningún derrame. İ ß ½",
    "右下肺に結節影。 胸水なし 🫁",
    "zero\u200b width \u200b and a [SEP] /. mark\\n",
    " ".join(SENTENCES * 9),  # over 512 word pieces
]


@pytest.fixture(scope="session")
def reports():
    choose = random.Random(0)
    return [" ".join(choose.sample(SENTENCES, choose.randint(1, 5))) for _ in range(24)]


@pytest.fixture(scope="session", params=["made up", "open-i"])
def pairs(request, reports):
    """Predictions and references. The made-up ones have awkward texts on either side and on both."""
    if request.param == "made up":
        others = reports[: len(AWKWARD)]
        return [*reports[:12], *AWKWARD, *others, *AWKWARD], [*reports[12:], *others, *AWKWARD, *AWKWARD]
    if "CXRMATE_DATA" not in os.environ:
        pytest.skip("CXRMATE_DATA is not set")
    lines = (Path(os.environ["CXRMATE_DATA"]) / "openi" / "studies.jsonl").read_text().splitlines()
    texts = [study[section] for section in ("findings", "impression") for study in map(json.loads, lines[:60])]
    # Every other prediction begins as its reference does, so that the scores are not all near 0.
    predictions, references = texts[::2], texts[1::2]
    predictions[::2] = [f"{text.rsplit('. ', 2)[0]}. {predictions[0][:30]}" for text in references[::2]]
    return predictions, references


@pytest.fixture(scope="session")
def weights(tmp_path_factory, reports):
    """A weights folder of stand-ins."""
    from .stand_ins import write_chexbert, write_radgraph, write_tiny_bert

    folder = tmp_path_factory.mktemp("weights")
    encoder = folder / "bert-base-uncased"
    write_tiny_bert(encoder, reports)
    write_chexbert(folder / "chexbert.pth", encoder, reports)
    write_radgraph(folder, encoder, reports)
    return folder
