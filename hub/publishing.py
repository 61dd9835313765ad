"""A model or a training checkpoint as a complete Hub repository, which works without this package."""

import re
import shutil
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import requires
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, cached_assets_path
from huggingface_hub.utils import validate_repo_id

from cxrmate.files.folders import draft_of, new_folder
from cxrmate.files.text import printable
from cxrmate.imaging.picture_check import write_weights_module

from .card import TEMPLATES, training_runs, write_card
from .example import example_radiograph
from .loading import load, model_folder
from .saving import save
from .widget import Example, write_example

PIPELINE = TEMPLATES / "pipeline_cxrmate.py"
# Of this package's requirements, those of the code that travels with a model.
MODEL_NEEDS = ("imagecodecs", "jinja2", "numpy", "pillow", "pydicom", "tifffile", "timm", "torch", "torchvision")
TRANSFORMERS_BELOW = 6  # published code cannot follow a new major release
LEARNED_FOOTER = (
    "the model writes a signature or an identifier, so its weights hold names from its training reports. Train it"
    " again: this release cuts such lines from the reports"
)


def write_repository(
    model: str | Path,
    output: str | Path,
    name: str | None = None,
    examples: Sequence[Any] = (),
    license: str | None = None,
    for_upload: bool = False,
    any_image: bool = False,
) -> None:
    """The model is saved afresh, so no optimiser state, log or training argument comes along.

    The card's text that comes from the training data is shown on standard error.

    Args:
        name: what the card's example loads. Default: the folder itself, as ".".
        examples: an image for each widget example. Default: a public sample.
        license: a Hub licence id for the weights. Default: the one that the model carries.
        for_upload: whether to refuse a model that has learned signatures or identifiers, rather than warn.
        any_image: whether to take an example that is no upright chest X-ray.
    """
    with new_folder(Path(output)) as folder:
        network, processor = load(model, "cpu")
        network.config.weights_license = license or network.config.weights_license
        network.config.custom_pipelines = {
            "cxr-report": {"impl": f"{PIPELINE.stem}.CXRMateReportPipeline", "pt": ["AutoModel"]}
        }
        images = enumerate(examples or [example_radiograph()], 1)
        written = [write_example(network, processor, image, folder, number, any_image) for number, image in images]
        _show(written, training_runs(network.config))
        if any(example.had_footer for example in written):
            if for_upload:
                raise ValueError(f"{model}: not uploaded: {LEARNED_FOOTER}")
            print(f"cxrmate: warning: do not share this folder: {LEARNED_FOOTER}", file=sys.stderr)
        title = name.rpartition("/")[2] if name else folder.name
        source = model_folder(model)
        write_card(network, processor, folder, title=title, name=name or ".", examples=written, source=source)
        save(network, processor, folder)
        for file in (PIPELINE, TEMPLATES / "handler.py"):
            shutil.copyfile(file, folder / file.name)
        write_weights_module(folder)
        (folder / "requirements.txt").write_text(_requirements())


def _requirements() -> str:
    lines = (line for line in requires("cxrmate") or [] if "extra ==" not in line)
    needs = {re.split(r"[^\w.-]", line)[0].lower(): line for line in lines}
    kept = [needs.get(name, name) for name in MODEL_NEEDS]
    return "\n".join([*kept, f"{needs['transformers']},<{TRANSFORMERS_BELOW}", ""])


def _show(examples: Sequence[Example], runs: Sequence[str]) -> None:
    lines = ["The card will show this text. Check that it names no one."]
    lines += [f"  Training data: {run}" for run in runs]
    for example in examples:
        lines.append(f"  {example.image}:")
        lines += [f"    {line}" for line in example.text.split("\n") if line]
    print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)


def upload_repository(model: str | Path, repository: str, public: bool = False, **options: Any) -> str:
    """As `write_repository`, to the Hub in one commit. An existing repository keeps its visibility."""
    return upload(
        lambda folder, name: write_repository(model, folder, name, for_upload=True, **options), repository, public
    )


def upload(
    write: Callable[[Path, str], None], repository: str, public: bool, repo_type: str = "model", **creation: Any
) -> str:
    """Uploads what `write(folder, the repository's full name)` makes. Gives the repository's address."""
    validate_repo_id(repository)
    api = HfApi()
    repository = repository if "/" in repository else f"{api.whoami()['name']}/{repository}"
    with draft_of(cached_assets_path("cxrmate", "uploads", repo_type) / repository.replace("/", "--")) as folder:
        write(folder, repository)
        address = api.create_repo(repository, repo_type=repo_type, private=not public, exist_ok=True, **creation)
        api.upload_folder(
            repo_id=repository, repo_type=repo_type, folder_path=folder, commit_message="Publish with cxrmate"
        )
    return str(address)
