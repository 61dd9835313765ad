"""A model or a training checkpoint as a complete Hub repository, which works without this package."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from importlib.metadata import requires
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi
from huggingface_hub.utils import validate_repo_id

from cxrmate.files.folders import new_folder

from .card import TEMPLATES, write_card
from .example import example_radiograph
from .loading import load, model_folder
from .saving import save

PIPELINE = TEMPLATES / "pipeline_cxrmate.py"


def write_repository(
    model: str | Path,
    output: str | Path,
    name: str | None = None,
    examples: Sequence[Any] = (),
    license: str | None = None,
) -> None:
    """The model is saved afresh, so no optimiser state, log or training argument comes along.

    Args:
        name: what the card's example loads. Default: the folder itself, as ".".
        examples: an image for each widget example. Default: a public sample.
        license: a Hub licence id for the weights. Default: the one that the model carries.
    """
    with new_folder(Path(output)) as folder:
        network, processor = load(model, "cpu")
        network.config.weights_license = license or network.config.weights_license
        network.config.custom_pipelines = {
            "cxr-report": {"impl": f"{PIPELINE.stem}.CXRMateReportPipeline", "pt": ["AutoModel"]}
        }
        write_card(network, processor, folder, name or ".", examples or [example_radiograph()], model_folder(model))
        save(network, processor, folder)
        for file in (PIPELINE, TEMPLATES / "handler.py"):
            shutil.copyfile(file, folder / file.name)
        needs = [need for need in requires("cxrmate") or [] if "extra ==" not in need and "pydicom-data" not in need]
        (folder / "requirements.txt").write_text("\n".join(needs) + "\n")


def upload_repository(model: str | Path, repository: str, public: bool = False, **options: Any) -> str:
    """As `write_repository`, to the Hub in one commit. An existing repository keeps its visibility."""
    return upload(lambda folder, name: write_repository(model, folder, name, **options), repository, public)


def upload(
    write: Callable[[Path, str], None], repository: str, public: bool, repo_type: str = "model", **creation: Any
) -> str:
    """Uploads what `write(folder, the repository's full name)` makes. Gives the repository's address."""
    validate_repo_id(repository)
    api = HfApi()
    repository = repository if "/" in repository else f"{api.whoami()['name']}/{repository}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "repository")
        write(folder, repository)
        address = api.create_repo(repository, repo_type=repo_type, private=not public, exist_ok=True, **creation)
        api.upload_folder(
            repo_id=repository, repo_type=repo_type, folder_path=folder, commit_message="Publish with cxrmate"
        )
    return str(address)
