"""The `cxr-report` pipeline: images in, two sections out."""

from typing import Any

from transformers import Pipeline

# These lie beside this file in a published repository.
from .image_reading_cxrmate import require_one_patient, require_one_study
from .imaging_arguments import as_images
from .imaging_check_weights import WEIGHTS
from .imaging_picture_check import read_checked

READING = ("sections", "any_image", "one_study")


class CXRMateReportPipeline(Pipeline):
    """An input is one image, or a list of one study's images; so `pipe([[frontal, lateral]])` writes one report, and
    `pipe([a, b])` two. It takes `sections` and the arguments of `generate`.

    It refuses a picture that is no upright chest X-ray, unless `any_image`; and DICOM files of different studies in one
    list, unless `one_study`. A report that needs them has `warnings`.
    """

    _load_processor = True
    _load_image_processor = _load_feature_extractor = _load_tokenizer = False

    def _sanitize_parameters(
        self, generate_kwargs: dict[str, Any] | None = None, **kwargs: Any
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        reading = {name: value for name in READING if (value := kwargs.pop(name, None)) is not None}
        options = {**kwargs, **(generate_kwargs or {})}
        if options.get("num_return_sequences", 1) != 1:
            raise ValueError("this pipeline writes one report a study; for several, call model.generate")
        return reading, options, {}

    def preprocess(
        self, study: Any, sections: str = "both", any_image: bool = False, one_study: bool = False
    ) -> dict[str, Any]:
        sources = as_images(study)
        if len(sources) > (limit := self.processor.max_images):
            raise ValueError(f"a study of {len(sources)} images is over this model's limit of {limit} images")
        (require_one_patient if one_study else require_one_study)(sources)
        checked = read_checked(sources, self.processor.image_processor, any_image, WEIGHTS)
        return {**self.processor(images=[checked.images], sections=sections), "warnings": checked.notes["warnings"]}

    def _forward(self, inputs: dict[str, Any], **options: Any) -> dict[str, Any]:
        warnings = inputs.pop("warnings")
        sequences = self.model.generate(**inputs, **{**options, "return_dict_in_generate": False})
        return {"sequences": sequences, "warnings": warnings}

    def postprocess(self, outputs: dict[str, Any]) -> dict[str, Any]:
        report = self.processor.decode_reports(outputs["sequences"])[0]
        return report | {"warnings": outputs["warnings"]} if outputs["warnings"] else report
