"""How format-1/ was written, by the package as of commit f4c16ed: python write_format_1.py FOLDER

It does not run on later releases, and the folder never changes.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from cxrmate import labs
from cxrmate.cli.main import main
from cxrmate.data.vocabulary import train_vocabulary
from cxrmate.hub.building import build

REPORTS = [("The heart is enlarged.", "Cardiomegaly."), ("The lungs are clear.", ""), ("", "Nódulo of <5 mm.")]
NOTE = "Agli esami: glicemia 120 mg/dl. Non riferisce febbre. Agli esami: sodio 140 mEq/L."

Path(sys.argv[1]).mkdir()
os.chdir(sys.argv[1])
torch.manual_seed(0)
vision = {"image_size": 32, "depths": [1, 1, 1, 1], "widths": [4, 4, 8, 8], "head_dim": 4, "patch_strides": [2] * 4}
text = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
model, processor = build(train_vocabulary(["x"], 0), vision_config=vision, text_config=text)
for name, tensor in model.state_dict().items():
    if tensor.ndim > 1:
        tensor.normal_(std=1 if "embed_tokens" in name else 1.5 * tensor[0].numel() ** -0.5)
model.generation_config.max_new_tokens = 12
model.save_pretrained("model")
processor.save_pretrained("model")
for code in Path("model").glob("*.py"):  # the package never runs a folder's code
    code.unlink()

rows = []
for number, (findings, impression) in enumerate(REPORTS):
    names = [f"{number}-{view}.png" for view in range(1 + number % 2)]
    for view, name in enumerate(names):
        Image.fromarray(np.random.default_rng([number, view]).integers(0, 256, (5, 4), np.uint8)).resize((32, 40)).save(
            name
        )
    split = "test" if number else "train"
    rows.append(
        {"study_id": f"s{number}", "images": names, "findings": findings, "impression": impression, "split": split}
    )
Path("source.jsonl").write_text("\n".join(map(json.dumps, rows)))
main(["prepare", "manifest", "source.jsonl", "prepared"])
main(["generate", "prepared", "--model", "model", "--output", "reports.jsonl"])
inputs = processor(images=[row["images"] for row in rows])
expected = {
    "studies": rows,
    "tokens": model.generate(**inputs).tolist(),
    "logits": model(**inputs).logits[:, -1, :20].tolist(),
}
for source in [Path("source.jsonl"), *Path().glob("*.png")]:
    source.unlink()

lines = []
for number, (exam, result) in enumerate([("glicemia", "99 mg/dl"), ("sodio", "131 mEq/L"), ("Hb", "9 g/dl")] * 3):
    note = f"Agli esami: {exam} {result}. Non riferisce febbre."
    spans = (f"{note.index(part)}-{note.index(part) + len(part)}" for part in (result, exam))
    lines += [f"{number}|t|{note}", "\t".join([str(number), "REL", *spans]), ""]
Path("notes.txt").write_text("\n".join(lines))
for folder, options in (("labs-ranker", {"light": True}), ("labs-crf", {"method": "crf"})):
    labs.train("notes.txt", language="it", **options).save(folder)
    expected[folder] = [[*pair.exam, *pair.result] for pair in labs.load(folder).extract(NOTE)]
Path("notes.txt").unlink()
Path("expected.json").write_text(json.dumps(expected | {"note": NOTE}) + "\n")
