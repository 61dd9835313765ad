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
from cxrmate.imaging.arguments import as_images, as_picture
from cxrmate.imaging.checks import is_blank
from cxrmate.imaging.resizing import resize_short_side

BOOKKEEPING = {"auto_map", "image_processor_type", "processor_class", "_processor_class"}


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

    def resized(self, image: Any) -> Tensor:
        """(1, height, width) in 8 bits, with the short side at `image_size`; or both, if nothing is to be cropped."""
        grey = resize_short_side(vision.pil_to_tensor(read_image(as_picture(image))), self.image_size)
        return grey if self.do_center_crop else vision.resize(grey, [self.image_size] * 2, antialias=True)

    def fit(self, image: Any) -> Image.Image:
        """The image as the model sees it. Given in the original's place, it yields the same pixels.

        Its `info["seen"]` is the part of the original that it shows: `x`, `y`, `width` and `height`, as shares.
        """
        resized, side = self.resized(image), self.image_size
        _, height, width = resized.shape
        left, top = round((width - side) / 2), round((height - side) / 2)
        fitted = vision.to_pil_image(vision.crop(resized, top, left, side, side))
        shares = {"x": left / width, "y": top / height, "width": side / width, "height": side / height}
        fitted.info["seen"] = {name: round(share, 4) for name, share in shares.items()}
        if is_blank(fitted):
            raise ValueError(f"{name_of(image)}: the centre of the image, which the model sees, is blank")
        return fitted

    def preprocess(
        self,
        images: Any,
        return_tensors: str | None = "pt",
        do_rescale: bool | None = None,
        do_normalize: bool | None = None,
    ) -> BatchFeature:
        """One image or a list of them, each a path, an open file, bytes, a PIL image, an array or a tensor."""
        images = as_images(images)
        distinct = {id(image): image for image in images}  # an open file can be read only once, by one thread
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            read = pool.map if len(distinct) > 1 and torch.get_num_threads() > 1 else map
            cropped = dict(zip(distinct, read(self._cropped, distinct.values()), strict=True))
        rescale = self.do_rescale if do_rescale is None else do_rescale
        grey = vision.to_dtype(torch.stack([cropped[id(image)] for image in images]), torch.float32, scale=rescale)
        if self.do_normalize if do_normalize is None else do_normalize:
            mean, std = (torch.tensor(values)[:, None, None] for values in (self.image_mean, self.image_std))
            pixels = (grey - mean).div_(std)
        else:
            pixels = grey.repeat(1, len(self.image_mean), 1, 1)
        return BatchFeature({"pixel_values": pixels}, tensor_type=return_tensors)

    def _cropped(self, image: Any) -> Tensor:
        return vision.center_crop(self.resized(image), [self.image_size])
