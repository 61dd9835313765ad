"""The `cxr-report` pipeline: images in, two sections out."""

from typing import Any

from transformers import Pipeline


class CXRMateReportPipeline(Pipeline):
    """An input is one image, or a list of one study's images; so `pipe([[frontal, lateral]])` writes one report, and
    `pipe([a, b])` two. It takes `sections` and the arguments of `generate`."""

    _load_processor = True
    _load_image_processor = _load_feature_extractor = _load_tokenizer = False

    def _sanitize_parameters(
        self, sections: str | None = None, generate_kwargs: dict[str, Any] | None = None, **kwargs: Any
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        options = {**kwargs, **(generate_kwargs or {})}
        if options.get("num_return_sequences", 1) != 1:
            raise ValueError("this pipeline writes one report a study; for several, call model.generate")
        return {"sections": sections} if sections else {}, options, {}

    def preprocess(self, study: Any, sections: str = "both") -> dict[str, Any]:
        return dict(self.processor(images=[study if isinstance(study, list | tuple) else [study]], sections=sections))

    def _forward(self, inputs: dict[str, Any], **options: Any) -> dict[str, Any]:
        return {"sequences": self.model.generate(**inputs, **{**options, "return_dict_in_generate": False})}

    def postprocess(self, outputs: dict[str, Any]) -> dict[str, Any]:
        return self.processor.decode_reports(outputs["sequences"])[0]
