"""From a model's name to the folder that holds its files."""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

DEFAULT_MODEL = "openi-small"
BUNDLED = Path(__file__).with_name(DEFAULT_MODEL)
MODEL_FILES = ("*.json", "*.jinja", "*.safetensors")  # never code or pickles
AUTHORS_FILES = (*MODEL_FILES, "*.py")  # their code is only parsed
PRETRAINED_FILES = ("*.json", "*.txt", "*.model", "model*.safetensors")  # of a transformers model and its tokenizer
HUB_ID = re.compile(r"(?P<repository>\w[\w.-]*/[\w.-]+)(@(?P<revision>.+))?")


def locate(name: str | Path, files: Sequence[str] = MODEL_FILES) -> Path:
    """`name` is "openi-small", a folder, or a Hub id with an optional @revision, whose `files` are downloaded."""
    if name == DEFAULT_MODEL:
        return BUNDLED
    if Path(name).is_dir():
        return Path(name)
    if not (match := HUB_ID.fullmatch(str(name))) or Path(name).exists() or isinstance(name, Path):
        raise ValueError(f"{name}: no such model; give a folder, a Hub id or {DEFAULT_MODEL}")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(match["repository"], revision=match["revision"], allow_patterns=[*files]))
    except OSError as error:
        cause = str(error).strip().splitlines()[0]
        raise OSError(f"{name}: no such folder, and it could not be downloaded from the Hub ({cause})") from error


def read_json(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise ValueError(f"{path.parent}: not a model; it has no {path.name}")
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path}: not JSON ({error})") from None
    if not isinstance(content, dict):
        raise ValueError(f"{path}: not a JSON object")
    return content


def folder_digest(folder: Path, files: Sequence[str] = MODEL_FILES) -> str:
    """Of the weights, the settings and the vocabulary."""
    digest = hashlib.sha256()
    for path in sorted(path for pattern in files for path in folder.glob(pattern)):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
