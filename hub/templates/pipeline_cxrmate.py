"""The `cxr-report` pipeline: images in, two sections out."""

from collections.abc import Mapping
from typing import Any

from transformers import Pipeline

# These lie beside this file in a published repository.
from .image_reading_cxrmate import require_one_patient, require_one_study
from .imaging_arguments import as_images
from .imaging_check_weights import WEIGHTS
from .imaging_studies import read_checked

READING = ("sections", "any_image", "one_study")
OF_A_STUDY = ("indication", "prior_images", "prior_report", "present")


class CXRMateReportPipeline(Pipeline):
    """An input is one image, or a list of one study's images; so `pipe([[frontal, lateral]])` writes one report, and
    `pipe([a, b])` two. It takes `sections` and the arguments of `generate`.

    An input can also be a mapping with `images` and any of OF_A_STUDY. As arguments, those hold for every input.
    A model with a finding head takes `sensitivity`, and adds `probabilities` and `present`.

    It refuses a picture that is no upright chest X-ray, unless `any_image`; and DICOM files of different studies in one
    list, unless `one_study`. A report that needs them has `warnings`.
    """

    _load_processor = True
    _load_image_processor = _load_feature_extractor = _load_tokenizer = False

    def _sanitize_parameters(
        self, generate_kwargs: dict[str, Any] | None = None, **kwargs: Any
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        reading = {name: value for name in (*READING, *OF_A_STUDY) if (value := kwargs.pop(name, None)) is not None}
        options = {**kwargs, **(generate_kwargs or {})}
        if options.get("num_return_sequences", 1) != 1:
            raise ValueError("this pipeline writes one report a study; for several, call model.generate")
        return reading, options, {}

    def preprocess(self, study: Any, **reading: Any) -> dict[str, Any]:
        study = study if isinstance(study, Mapping) else {"images": study}
        if "images" not in study or study.keys() - {"images", *OF_A_STUDY}:
            raise ValueError(f"a study's mapping has images, and perhaps {', '.join(OF_A_STUDY)}; not {list(study)}")
        return self._inputs(**reading | dict(study))

    def _inputs(
        self,
        images: Any,
        sections: str = "both",
        any_image: bool = False,
        one_study: bool = False,
        indication: str | None = None,
        prior_images: Any = None,
        prior_report: str | None = None,
        present: Any = None,
    ) -> dict[str, Any]:
        processor, sources, earlier = self.processor, as_images(images), as_images(prior_images)
        if len(sources) > (limit := processor.max_images):
            raise ValueError(f"a study of {len(sources)} images is over this model's limit of {limit} images")
        (require_one_patient if one_study else require_one_study)(sources)
        start = processor.prompt_start(len(sources), indication, len(earlier), prior_report)
        earlier = earlier[: start.prior_images]
        require_one_patient([*sources, *earlier])
        checked = read_checked(sources, processor.image_processor, any_image, WEIGHTS, earlier)
        inputs = processor(
            images=[checked.images],
            sections=sections,
            present=[present] if processor.finding_labels or present is not None else None,
            indication=[indication],
            prior_images=[checked.prior_images],
            prior_report=[prior_report],
        )
        return {**inputs, "warnings": [*checked.notes["warnings"], *start.notices]}

    def _forward(self, inputs: dict[str, Any], sensitivity: float | None = None, **options: Any) -> dict[str, Any]:
        outputs = {"warnings": inputs.pop("warnings")}
        pixels, states = inputs.pop("pixel_values"), inputs.pop("finding_states", None)
        seen = self.model.see(inputs["input_ids"], pixels, states, sensitivity)
        if seen.probabilities is not None:
            outputs |= {"probabilities": seen.probabilities, "prompted": seen.prompted}
        options |= {"image_embeds": seen.embeds, "return_dict_in_generate": False}
        return outputs | {"sequences": self.model.generate(**inputs, **options)}

    def postprocess(self, outputs: dict[str, Any]) -> dict[str, Any]:
        report = self.processor.decode_reports(outputs["sequences"])[0]
        if "probabilities" in outputs:
            report |= self.processor.decode_findings(outputs["probabilities"][0], outputs["prompted"][0])
        return report | {"warnings": outputs["warnings"]} if outputs["warnings"] else report
