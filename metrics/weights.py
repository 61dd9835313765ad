"""Finding and reading the weights of the metrics that run a model."""

import hashlib
import os
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

from .registry import Options

REPOSITORY = "StanfordAIMI/RRG_scorers"
VARIABLE = "CXRMATE_WEIGHTS"


def weights_folder(options: Options) -> Path | None:
    folder = options.weights or os.environ.get(VARIABLE)
    if folder and not Path(folder).expanduser().is_dir():
        raise NotADirectoryError(f"{folder}: not a folder; --weights and {VARIABLE} name the folder of the weights")
    return Path(folder).expanduser() if folder else None


def find_weights(metric: str, filename: str, options: Options) -> Path:
    """The file from the weights folder if one is given, else from the Hub or its cache."""
    if folder := weights_folder(options):
        if (folder / filename).is_file():
            return folder / filename
        problem = f"is not in {folder}"
    else:
        try:
            return Path(hf_hub_download(REPOSITORY, filename))
        except (OSError, EntryNotFoundError, HfHubHTTPError) as error:
            problem = f"could not be downloaded ({type(error).__name__})"
    raise FileNotFoundError(
        f"{metric} needs the weights {filename}, which {problem}. Get the file with"
        f" `hf download {REPOSITORY} {filename} --local-dir DIR`, then give --weights DIR or set {VARIABLE}=DIR"
    )


def from_pretrained(loader: Any, name: str, options: Options, **arguments: Any) -> Any:
    """Loads an encoder, its config or its tokenizer: from the weights folder if that has it, else by its name."""
    folder, short_name = weights_folder(options), Path(name).name
    source = str(folder / short_name) if folder and (folder / short_name).is_dir() else name
    try:
        return loader.from_pretrained(source, trust_remote_code=False, **arguments)
    except OSError as error:
        raise FileNotFoundError(
            f"the encoder {source} could not be loaded. Get it with `hf download {name} --local-dir DIR/{short_name}`,"
            f" then give --weights DIR or set {VARIABLE}=DIR"
        ) from error


def load_part(module: torch.nn.Module, state: dict[str, torch.Tensor], prefix: str, path: Path) -> None:
    """Fills every weight of `module` from the entries of `state` that start with `prefix`."""
    part = {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
    part.pop("embeddings.position_ids", None)  # a constant that only older transformers saved
    try:
        module.load_state_dict(part)
    except RuntimeError as error:
        raise ValueError(f"{path}: its weights do not fit the model ({' '.join(str(error).split())[:200]})") from None


def digest(path: Path) -> str:
    """The start of the file's SHA-256, which names the weights in a signature."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]
