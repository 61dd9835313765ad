"""A container with the page and the API of `cxrmate serve`, for a Docker Space or an Inference Endpoint.

It holds its own copy of the model and of this package.
"""

import shutil
from http import HTTPStatus
from importlib.metadata import files, version
from pathlib import Path

from huggingface_hub import SpaceCardData
from huggingface_hub.errors import HfHubHTTPError

from cxrmate.files.extras import require
from cxrmate.files.folders import new_folder

from .card import LICENSE_FILE, TEMPLATES, licence_fields
from .locating import DEFAULT_MODEL, read_json
from .naming import public_name
from .publishing import upload, write_repository

PACKAGE = Path(__file__).parents[1]
FOLDERS = ("data", "decoding", "encoders", "files", "hub", "imaging", "inference", "metrics", "serving")
PORT = 7860
# What the server needs beside the model's own requirements. Each is pinned at the version that is installed here.
SERVER_NEEDS = ("fastapi", "pydicom-data", "python-multipart", "uvicorn")
PAID_PLAN = (
    "a Space needs a paid Hugging Face plan, which this account lacks (HTTP 402). "
    "With --output, the same app is written to a folder, to run anywhere"
)


def write_space(model: str | Path, output: str | Path, license: str | None = None, for_upload: bool = False) -> None:
    """`license` and `for_upload` are as for `write_repository`."""
    require("serve", "fastapi", "python_multipart", "uvicorn")
    name = public_name(model)
    with new_folder(Path(output)) as folder:
        write_repository(model, folder / "model", license=license, for_upload=for_upload)
        if (terms := folder / "model" / LICENSE_FILE).exists():
            shutil.copyfile(terms, folder / LICENSE_FILE)
        _copy_package(folder / "cxrmate")
        needs = (folder / "model" / "requirements.txt").read_text()
        (folder / "requirements.txt").write_text(needs + "".join(f"{need}=={version(need)}\n" for need in SERVER_NEEDS))
        shutil.copyfile(TEMPLATES / "space_Dockerfile", folder / "Dockerfile")
        config = read_json(folder / "model" / "config.json")
        card = SpaceCardData(
            title="cxrmate",
            sdk="docker",
            app_port=PORT,
            **licence_fields(config.get("weights_license")),
        )
        for template, target in (("space_app.py.in", "app.py"), ("space_card.md", "README.md")):
            text = (TEMPLATES / template).read_text(encoding="utf-8")
            text = text.format(name=name, metadata=card.to_yaml(), notice=config.get("weights_notice") or "")
            (folder / target).write_text(text.rstrip() + "\n", encoding="utf-8")


def upload_space(model: str | Path, repository: str, public: bool = False, license: str | None = None) -> str:
    """As `write_space`, to the Hub in one commit. An existing Space keeps its visibility. Gives its address."""
    try:
        return upload(
            lambda folder, _: write_space(model, folder, license, for_upload=True),
            repository,
            public,
            repo_type="space",
            space_sdk="docker",
        )
    except HfHubHTTPError as error:
        if error.response.status_code == HTTPStatus.PAYMENT_REQUIRED:
            raise ValueError(f"{repository}: {PAID_PLAN}") from None
        raise


def _copy_package(target: Path) -> None:
    for name in FOLDERS:
        shutil.copytree(
            PACKAGE / name, target / name, ignore=shutil.ignore_patterns("__pycache__", ".*", DEFAULT_MODEL)
        )
    for file in PACKAGE.glob("*.py"):
        shutil.copyfile(file, target / file.name)
    for name in ("LICENSE", "NOTICE"):
        # A clone has them at its root, and an installed package in its metadata.
        shutil.copyfile(next(PACKAGE.glob(name), None) or _installed_licence(name), target / name)


def _installed_licence(name: str) -> str:
    [file] = (file for file in files("cxrmate") or [] if file.match(f"licenses/{name}"))
    return str(file.locate())
