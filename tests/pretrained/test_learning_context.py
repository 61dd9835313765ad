"""Every study has the same image, so only its context tells its report."""

import json

import pytest

from cxrmate.cli.main import main

ARCHITECTURE = {
    "vision_config": {"backbone": "test_vit", "backbone_kwargs": {"img_size": 32, "depth": 1}, "image_size": 32},
    "text_config": {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2},
    "context": ["indication", "prior"],
}
HINTS, ANSWERS = ("cough", "fever"), ("Effusion.", "Pneumonia.")


@pytest.mark.parametrize("told_by", ["indication", "prior report", "prior image"])
def test_a_tiny_model_learns_what_only_the_context_tells(told_by, train, make_image, tmp_path):
    for seed in range(3):
        make_image(seed).save(tmp_path / f"{seed}.png")

    def manifest(name, hints):
        rows = []
        for case, hint in enumerate(hints):
            study = {"study_id": f"now {case}", "images": ["2.png"], "findings": ANSWERS[case % 2], "split": "train"}
            prior = {"study_id": f"before {case}", "images": ["2.png"], "findings": "Clear.", "split": "earlier"}
            if told_by == "indication":
                study["indication"] = HINTS[hint]
            else:
                study["prior"] = prior["study_id"]
                prior |= {"findings": HINTS[hint]} if told_by == "prior report" else {"images": [f"{hint}.png"]}
            rows += [study, prior]
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
        return tmp_path / name

    def written(studies):
        options = ["--split", "train", "--sections", "findings", "--any-image", "--output", f"{studies}.out.jsonl"]
        assert main(["generate", str(studies), "--model", str(tmp_path / "run"), *options]) == 0
        lines = (tmp_path / f"{studies.name}.out.jsonl").read_text().splitlines()
        return tuple(json.loads(line)["findings"] for line in lines)

    true = manifest("true.jsonl", [0, 1, 0, 1])
    train(tmp_path / "run", dataset=true, architecture=ARCHITECTURE, max_steps=60, augment=False, context_dropout=0)
    assert written(true) == ANSWERS * 2
    assert written(manifest("shuffled.jsonl", [1, 0, 1, 0])) == ANSWERS[::-1] * 2
