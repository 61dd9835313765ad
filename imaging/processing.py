"""A radiograph to the model's pixels, exactly as the published test transform makes them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms.v2 import functional as vision
from transformers import BaseImageProcessor, BatchFeature

from cxrmate.image_reading_cxrmate import name_of, read_image
from cxrmate.imaging.checks import is_blank
from cxrmate.imaging.resizing import resize_short_side


class CXRMateImageProcessor(BaseImageProcessor):
    """Reads, resizes the short side to `image_size`, crops the centre and normalises. It never augments."""

    model_input_names = ["pixel_values"]

    def __init__(
        self,
        image_size: int = 384,
        image_mean: Sequence[float] = (0.485, 0.456, 0.406),
        image_std: Sequence[float] = (0.229, 0.224, 0.225),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.image_size, self.image_mean, self.image_std = image_size, list(image_mean), list(image_std)
        self.auto_map = {"AutoImageProcessor": "imaging_processing.CXRMateImageProcessor"}

    def resized(self, image: Any) -> Tensor:
        """(1, height, width) in 8 bits, with the short side at `image_size`."""
        return resize_short_side(vision.pil_to_tensor(read_image(image)), self.image_size)

    def fit(self, image: Any) -> Image.Image:
        """The image as the model sees it. Given in the original's place, it yields the same pixels."""
        fitted = vision.to_pil_image(self._cropped(image))
        if is_blank(fitted):
            raise ValueError(f"{name_of(image)}: the centre of the image, which the model sees, is blank")
        return fitted

    def preprocess(self, images: Any, return_tensors: str | None = "pt") -> BatchFeature:
        """One image or a list of them, each a path, an open file, bytes or a PIL image."""
        images = images if isinstance(images, list | tuple) else [images]
        distinct = {id(image): image for image in images}  # an open file can be read only once, by one thread
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            read = pool.map if len(distinct) > 1 and torch.get_num_threads() > 1 else map
            cropped = dict(zip(distinct, read(self._cropped, distinct.values()), strict=True))
        grey = vision.to_dtype(torch.stack([cropped[id(image)] for image in images]), torch.float32, scale=True)
        mean, std = (torch.tensor(values)[:, None, None] for values in (self.image_mean, self.image_std))
        return BatchFeature({"pixel_values": (grey - mean).div_(std)}, tensor_type=return_tensors)

    def _cropped(self, image: Any) -> Tensor:
        return vision.center_crop(self.resized(image), [self.image_size])
