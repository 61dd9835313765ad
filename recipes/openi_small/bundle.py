"""Replaces the bundled model with a trained one: bundle.py MODEL [FOLDER]"""

import json
import shutil
import sys
from pathlib import Path

from safetensors.torch import load_file, save_file

from cxrmate.hub.locating import BUNDLED, read_json

COPIED = "chat_template.jinja", "generation_config.json", "tokenizer.json"


def bundle(model: Path, folder: Path = BUNDLED) -> None:
    """Weight matrices are stored in float16, which halves the file; they load as float32. The code is the package's."""
    folder.mkdir(exist_ok=True)
    tensors = load_file(model / "model.safetensors")
    halved = {name: t.half() if t.is_floating_point() and t.ndim > 1 else t for name, t in tensors.items()}
    save_file(halved, folder / "model.safetensors", {"format": "pt"})
    for name in COPIED:
        shutil.copyfile(model / name, folder / name)
    for name in ("config.json", "processor_config.json", "tokenizer_config.json"):
        settings = read_json(model / name)
        for part in (settings, settings.get("image_processor", {})):
            part.pop("auto_map", None)
        (folder / name).write_text(json.dumps(settings, indent=2) + "\n")


if __name__ == "__main__":
    bundle(*map(Path, sys.argv[1:]))
