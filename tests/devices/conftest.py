"""These tests run on a CPU, and under `make gpu` on a GPU, whose machine may lack pydicom and its radiographs."""

import json

import pytest


@pytest.fixture(scope="session")
def manifest(make_manifest, make_image):
    return make_manifest(make_image, 16)


@pytest.fixture
def train(manifest, tiny_model_folder, tmp_path):
    """Runs a launch script, and gives its log."""

    def run(script, device, name="run", **options):
        values = {"model": tiny_model_folder, "dataset": manifest, "output_dir": tmp_path / name, "max_steps": 4}
        values |= {"per_device_train_batch_size": 4, "logging_steps": 1, "disable_tqdm": True, "eval_strategy": "no"}
        values |= {"use_cpu": device == "cpu", **options}
        script.main([text for key, value in values.items() for text in (f"--{key}", str(value))])
        return json.loads((tmp_path / name / "trainer_state.json").read_text())["log_history"]

    return run
