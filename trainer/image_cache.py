"""Keeps a frozen encoder's output, so that each image is read and encoded once."""

import copy
import hashlib
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from tqdm import tqdm

from cxrmate.encoders.encoder import Encoded
from cxrmate.files.folders import replacing
from cxrmate.files.locking import InUseError, hold_path
from cxrmate.imaging.readers import batches_ahead, gatherer, map_ahead
from cxrmate.inference.settings import images_digest

IMAGES_AT_ONCE = 32


class ImageCache:
    """Stands in for both ends: as the image processor it gives each image's number, and as the encoder its output."""

    def __init__(self, encoder: Any, processor: Any, images: Iterable[Path], folder: str | None) -> None:
        paths = list(dict.fromkeys(images))
        self.numbers = {path: number for number, path in enumerate(paths)}
        encoder.requires_grad_(False).eval()
        if folder is None:
            self.outputs = _encode(encoder, processor.image_processor, paths)
        else:
            self.outputs = _encode_new(encoder, processor.image_processor, paths, Path(folder))
        encoder.forward = self.encoded
        self.processor = copy.copy(processor)
        self.processor.image_processor = self.numbered

    def numbered(self, images: list[Path], **_: Any) -> dict[str, Tensor]:
        return {"pixel_values": torch.tensor([self.numbers[path] for path in images])}

    def encoded(self, numbers: Tensor) -> Encoded:
        outputs = [self.outputs[number] for number in numbers.tolist()]
        return Encoded(*(torch.stack(part).to(numbers.device) for part in zip(*outputs, strict=True)))


@torch.no_grad()
def _encode(encoder: Any, image_processor: Any, paths: list[Path]) -> list[Encoded]:
    outputs: list[Encoded] = []
    chunks = [paths[start : start + IMAGES_AT_ONCE] for start in range(0, len(paths), IMAGES_AT_ONCE)]
    device = next(encoder.parameters()).device
    read = map_ahead(partial(image_processor, as_bytes=True), chunks, gatherer(), batches_ahead(device))
    for chunk in tqdm(read, "encoding the images", len(chunks), delay=5, disable=None):
        embeds, maps = encoder(image_processor.normalised(chunk["pixel_bytes"].to(device)))
        outputs += map(Encoded, embeds.cpu(), maps.cpu())
    return outputs


def _encode_new(encoder: Any, image_processor: Any, paths: list[Path], folder: Path) -> list[Encoded]:
    """A file holds all that one encoder made of images prepared in one way, by the images' digests."""
    digest = hashlib.sha256(f"{image_processor.to_json_string()} {torch.is_autocast_enabled('cpu')}".encode())
    calibration = {f"finding_head.{name}" for name, _ in (encoder.finding_head or torch.nn.Module()).named_buffers()}
    for name, tensor in encoder.state_dict().items():
        if name not in calibration:
            digest.update(tensor.float().cpu().numpy().tobytes())
    file = folder / f"{digest.hexdigest()[:16]}.safetensors"
    stored = load_file(file) if file.exists() else {}
    keys = {path: images_digest([str(path)]) for path in paths}
    if new := [path for path in paths if f"{keys[path]} embeds" not in stored]:
        for path, output in zip(new, _encode(encoder, image_processor, new), strict=True):
            stored |= {f"{keys[path]} {name}": part.clone() for name, part in output._asdict().items()}
        folder.mkdir(parents=True, exist_ok=True)
        with suppress(InUseError), hold_path(file), replacing(file) as draft:  # one process of a run is enough
            save_file(stored, draft)
    return [Encoded(*(stored[f"{keys[path]} {name}"] for name in Encoded._fields)) for path in paths]
