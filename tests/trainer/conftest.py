import json

import pytest
from safetensors.torch import load_file


@pytest.fixture
def arguments(tiny_model_folder, tiny_manifest, tmp_path):
    """A command line for a short run into `tmp_path / name`."""

    def make(name="run", **overrides):
        values = {"model": tiny_model_folder, "dataset": tiny_manifest, "output_dir": tmp_path / name, "max_steps": 3}
        values |= {
            "per_device_train_batch_size": 4,
            "logging_steps": 1,
            "disable_tqdm": True,
            "use_cpu": True,
            "eval_strategy": "no",
            **overrides,
        }
        return [text for key, value in values.items() if value is not None for text in (f"--{key}", str(value))]

    return make


@pytest.fixture
def weights(tmp_path):
    return lambda name="run": load_file(tmp_path / name / "model.safetensors")


@pytest.fixture
def saved(make_model, tmp_path):
    """Saves a tiny model, and gives its folder."""

    def save(name="start", **settings):
        model, processor = make_model(**settings)
        model.generation_config.max_new_tokens = 24
        model.save_pretrained(tmp_path / name)
        processor.save_pretrained(tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def rewritten(tiny_manifest, tmp_path):
    """Writes the tiny manifest with `change(row)` in each row's place, and gives its path."""

    def write(change, name="studies.jsonl"):
        rows = [json.loads(line) for line in tiny_manifest.read_text().splitlines()]
        rows = [row | {"images": [str(tiny_manifest.parent / image) for image in row["images"]]} for row in rows]
        (tmp_path / name).write_text("\n".join(json.dumps(change(row)) for row in rows))
        return tmp_path / name

    return write


@pytest.fixture
def history(tmp_path):
    def values(key, name="run"):
        entries = json.loads((tmp_path / name / "trainer_state.json").read_text())["log_history"]
        return [entry[key] for entry in entries if key in entry]

    return values
