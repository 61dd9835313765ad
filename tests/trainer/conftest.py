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
            **overrides,
        }
        return [text for key, value in values.items() if value is not None for text in (f"--{key}", str(value))]

    return make


@pytest.fixture
def weights(tmp_path):
    return lambda name="run": load_file(tmp_path / name / "model.safetensors")
