"""A radiograph to the model's pixels, exactly as the published test transform makes them."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from transformers import BaseImageProcessor, BatchFeature

from cxrmate.image_reading_cxrmate import name_of, read_image
from cxrmate.imaging.arguments import as_images, as_picture
from cxrmate.imaging.checks import is_blank
from cxrmate.imaging.levels import WHITE
from cxrmate.imaging.readers import read_all
from cxrmate.imaging.resizing import resize, with_short_side

BOOKKEEPING = {"auto_map", "image_processor_type", "processor_class", "_processor_class"}
MOST_IN_ONE_THREAD = 8  # images that are normalised without waiting for a reader


class CXRMateImageProcessor(BaseImageProcessor):
    """Reads, resizes the short side to `image_size`, crops the centre and normalises. It never augments.

    Without `do_center_crop`, the whole image is resized to the square.
    """

    model_input_names = ["pixel_values"]

    def __init__(
        self,
        image_size: int = 384,
        image_mean: Sequence[float] = (0.485, 0.456, 0.406),
        image_std: Sequence[float] = (0.229, 0.224, 0.225),
        do_center_crop: bool = True,
        do_rescale: bool = True,
        do_normalize: bool = True,
        **kwargs: Any,
    ) -> None:
        if unknown := sorted(kwargs.keys() - BOOKKEEPING):
            raise TypeError(f"the image processor does not take {', '.join(unknown)}")
        super().__init__(**kwargs)
        self.do_center_crop, self.do_rescale, self.do_normalize = do_center_crop, do_rescale, do_normalize
        self.image_size, self.image_mean, self.image_std = image_size, list(image_mean), list(image_std)
        self.auto_map = {"AutoImageProcessor": "imaging_processing.CXRMateImageProcessor"}

    def resized(self, image: Any) -> Image.Image:
        """In 8-bit grey, with the short side at `image_size`; or both, if nothing is to be cropped."""
        grey = read_image(as_picture(image))
        grey = resize(grey, with_short_side(grey.size, self.image_size))
        return grey if self.do_center_crop else resize(grey, (self.image_size, self.image_size))

    def fit(self, image: Any) -> Image.Image:
        """The image as the model sees it. Given in the original's place, it yields the same pixels.

        Its `info["seen"]` is the part of the original that it shows: `x`, `y`, `width` and `height`, as shares.
        """
        fitted = self._centre(image)
        if is_blank(fitted):
            raise ValueError(f"{name_of(image)}: the centre of the image, which the model sees, is blank")
        return fitted

    def preprocess(
        self,
        images: Any,
        return_tensors: str | None = "pt",
        do_rescale: bool | None = None,
        do_normalize: bool | None = None,
        device: torch.device | str | None = None,
        as_bytes: bool = False,
    ) -> BatchFeature:
        """One image or a list of them, each a path, an open file, bytes, a PIL image, an array or a tensor.

        Only one byte a pixel goes to `device`, where `pixel_values` are made. With `as_bytes`, those bytes are given
        instead, as `pixel_bytes`, for `normalised`.
        """
        images = as_images(images)
        centres = iter(read_all(self._centre, [image for image in images if not self._is_fitted(image)]))
        grey = torch.empty(len(images), 1, self.image_size, self.image_size, dtype=torch.uint8, device="cpu")
        for row, image in zip(grey.numpy(), images, strict=True):
            row[0] = read_image(image) if self._is_fitted(image) else next(centres)
        grey = grey.to(device)
        data = {"pixel_bytes": grey} if as_bytes else {"pixel_values": self.normalised(grey, do_rescale, do_normalize)}
        return BatchFeature(data, tensor_type=return_tensors)

    def normalised(self, grey: Tensor, do_rescale: bool | None = None, do_normalize: bool | None = None) -> Tensor:
        """(images, 1, size, size) in 8 bits, to `pixel_values` on the same device."""
        scale = 1 / WHITE if (self.do_rescale if do_rescale is None else do_rescale) else 1
        normalize = self.do_normalize if do_normalize is None else do_normalize
        mean, std = (self.image_mean, self.image_std) if normalize else ([0.0] * len(self.image_mean), [1.0])
        terms = [grey.new_tensor(term, dtype=torch.float32).view(-1, 1, 1) for term in (scale, mean, std)]
        return _standardised_on_host(grey, terms) if grey.is_cpu else _standardised(grey, *terms)

    def _is_fitted(self, image: Any) -> bool:
        """Such an image is no work, so it does not queue behind the files that are being read ahead."""
        return isinstance(image, Image.Image) and image.size == (self.image_size, self.image_size)

    def _centre(self, image: Any) -> Image.Image:
        grey, side = read_image(as_picture(image)) if self.do_center_crop else self.resized(image), self.image_size
        width, height = with_short_side(grey.size, side)
        left, top = round((width - side) / 2), round((height - side) / 2)
        centre = resize(grey, (width, height), (left, top, left + side, top + side))
        shares = {"x": left / width, "y": top / height, "width": side / width, "height": side / height}
        centre.info = {"seen": {name: round(share, 4) for name, share in shares.items()}}
        return centre


def _standardised(levels: Any, scale: Any, mean: Any, std: Any) -> Any:
    """Of arrays or of tensors, in the order of torchvision's own operations."""
    pixels = levels * scale - mean
    pixels /= std
    return pixels


def _standardised_on_host(grey: Tensor, terms: list[Tensor]) -> Tensor:
    """Image by image in NumPy, since torch's threads would wait for each other on cores that are in use."""
    pixels = torch.empty(len(grey), len(terms[1]), *grey.shape[2:], dtype=torch.float32, device="cpu")
    source, target, *arrays = (tensor.numpy() for tensor in (grey, pixels, *terms))

    def fill(image: int) -> None:
        target[image] = _standardised(source[image], *arrays)

    list((read_all if len(grey) > MOST_IN_ONE_THREAD else map)(fill, range(len(grey))))
    return pixels
