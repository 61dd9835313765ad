"""Studies and reports to tensors, and tokens back to sections."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

from transformers import BatchFeature, PreTrainedTokenizerFast, ProcessorMixin

from cxrmate.configuration_cxrmate import save_code
from cxrmate.decoding.sections import SECTION_CHOICES
from cxrmate.image_reading_cxrmate import require_one_patient
from cxrmate.imaging.processing import CXRMateImageProcessor

IMAGE, BOS, SEP, EOS, NO_FINDINGS, NO_IMPRESSION = MARKERS = "[PMT]", "[BOS]", "[SEP]", "[EOS]", "[NF]", "[NI]"
# The model takes no instructions, so a user's turn gives only its images. The assistant's turn is the report.
CHAT_TEMPLATE = (
    "{% for message in messages if message.content is not string %}"
    "{% for part in message.content if part.type == 'image' %}[PMT]{% endfor %}{% endfor %}[BOS]"
    "{% for message in messages if message.role == 'assistant' %}"
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content if part.type == 'text' %}{{ part.text }}{% endfor %}{% endif %}[EOS]{% endfor %}"
)
HUB_ARGUMENTS = "cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token"
SAVED_ARGUMENTS = "tokens_per_image", "max_length", "max_report_tokens", "chat_template"

Texts = str | Sequence[str | None] | None


class CXRMateProcessor(ProcessorMixin):
    """Makes the model's inputs, and reads its output.

    Args:
        tokens_per_image: how many tokens the encoder makes of one image.
        max_length: the decoder's limit on a whole sequence.
        max_report_tokens: the room kept for a report, and the length at which a training report is cut.
    """

    def __init__(
        self,
        image_processor: CXRMateImageProcessor,
        tokenizer: Any,
        tokens_per_image: int = 144,
        max_length: int = 2048,
        max_report_tokens: int = 512,
        chat_template: str | None = None,
    ) -> None:
        self.tokens_per_image, self.max_length, self.max_report_tokens = tokens_per_image, max_length, max_report_tokens
        super().__init__(image_processor, tokenizer, chat_template=chat_template or CHAT_TEMPLATE)
        self.marker_ids = dict(zip(MARKERS, tokenizer.convert_tokens_to_ids(list(MARKERS)), strict=True))
        self.special_ids = {index for index, token in tokenizer.added_tokens_decoder.items() if token.special}
        self.auto_map = {"AutoProcessor": "processing_cxrmate.CXRMateProcessor"}
        self.image_token, self.image_token_id = IMAGE, self.marker_ids[IMAGE]

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, **kwargs: Any) -> "CXRMateProcessor":
        """Loads its parts by their classes: the Auto classes would ask to run the folder's code for each."""
        hub = {name: kwargs[name] for name in HUB_ARGUMENTS if kwargs.get(name) is not None}
        saved = cls.get_processor_dict(pretrained_model_name_or_path, **hub)[0]
        if "tokens_per_image" not in saved:
            raise OSError(f"{pretrained_model_name_or_path} has no processor_config.json of a cxrmate processor")
        return cls(
            CXRMateImageProcessor.from_dict(saved["image_processor"]),
            PreTrainedTokenizerFast.from_pretrained(pretrained_model_name_or_path, **hub),
            **{name: kwargs.get(name, saved.get(name)) for name in SAVED_ARGUMENTS},
        )

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> Any:
        save_code(save_directory)
        return super().save_pretrained(save_directory, *args, **kwargs)

    @property
    def max_images(self) -> int:
        return (self.max_length - self.max_report_tokens - 1) // self.tokens_per_image

    def __call__(
        self,
        images: Any = None,
        text: Texts = None,
        *,
        findings: Texts = None,
        impression: Texts = None,
        sections: str | Sequence[str] = "both",
        prefix: Texts = None,
        return_tensors: str | None = "pt",
        padding: bool | str = True,
        padding_side: str | None = None,
        add_special_tokens: bool = False,
        **others: Any,
    ) -> BatchFeature:
        """Prompts for `generate`, padded on the left; or, given reports, whole sequences with `labels`.

        Args:
            images: a list of studies, each a list of images (paths or PIL images); or one image.
            findings, impression: each study's report. A missing or blank section becomes [NF] or [NI].
            sections: what to write: "both", "findings" or "impression"; one for all studies or one for each.
            prefix: text that opens the first section written.
            text: the chat template's output, in which markers such as [SEP] are markers. Everywhere else they are text.
            add_special_tokens: accepted for transformers' callers; the markers are always as above.
        """
        if unknown := [name for name, value in others.items() if value]:
            raise TypeError(f"the processor does not take {', '.join(unknown)}")
        labelled = findings is not None or impression is not None
        if labelled + (text is not None) + (sections != "both" or prefix is not None) > 1:
            raise ValueError("give only one of: findings and impression; sections and prefix; text")
        studies = self._studies(
            images, next((texts for texts in (text, findings, impression) if texts is not None), None)
        )
        data: dict[str, Any] = {}
        if text is not None:
            rows = list(map(self._marked_row, _each("text", text, studies), studies))
        elif labelled:
            pairs = _each("findings", findings, studies), _each("impression", impression, studies)
            reports = list(map(self._report, *pairs))
            rows = [self._start(study) + report for study, report in zip(studies, reports, strict=True)]
            data["labels"] = [[-100] * (len(row) - len(ids)) + ids for row, ids in zip(rows, reports, strict=True)]
        else:
            wanted = _each("sections", sections, studies)
            rows = list(map(self._prompt, studies, wanted, _each("prefix", prefix, studies)))
        data |= {"input_ids": rows, "attention_mask": [[1] * len(row) for row in rows]}
        if padding:
            fills = {"input_ids": self.tokenizer.pad_token_id, "attention_mask": 0, "labels": -100}
            side = padding_side or ("right" if labelled else "left")
            data = {name: _padded(values, fills[name], side) for name, values in data.items()}
        if "findings" in _each("sections", sections, studies):
            data["findings_only"] = [section == "findings" for section in wanted]
        if images is not None:
            data |= self.image_processor([image for study in studies for image in study])
        return BatchFeature(data, tensor_type=return_tensors)

    def encode_text(self, text: str) -> list[int]:
        """The ids of plain text. ValueError if the vocabulary cannot spell it."""
        ids = self._encode(text)
        if self.tokenizer.unk_token_id in ids:
            missing = [c for c in sorted(set(text)) if self.tokenizer.unk_token_id in self._encode(c)]
            raise ValueError(
                f"this model's vocabulary cannot spell {', '.join(map(repr, missing))}; "
                "cxrmate.data.vocabulary.complete_vocabulary adds what it lacks"
            )
        return ids

    def report_ids(self, findings: str | None, impression: str | None) -> list[int]:
        """The tokens that follow [BOS], however many."""
        first, second = (
            self.encode_text(text) if text and text.strip() else [self.marker_ids[missing]]
            for text, missing in ((findings, NO_FINDINGS), (impression, NO_IMPRESSION))
        )
        return [*first, self.marker_ids[SEP], *second, self.marker_ids[EOS]]

    def decode_reports(self, sequences: Any) -> list[dict[str, Any]]:
        """`findings`, `impression` and `truncated` for each sequence. A section that was not written is ""."""
        sequences = getattr(sequences, "sequences", sequences)
        sep, eos, reports = self.marker_ids[SEP], self.marker_ids[EOS], []
        for row in sequences:
            ids = row.tolist() if hasattr(row, "tolist") else list(row)
            ended = eos in ids
            ids = ids[: ids.index(eos)] if ended else ids
            cut = ids.index(sep) if sep in ids else len(ids)
            reports.append(
                {"findings": self._decode(ids[:cut]), "impression": self._decode(ids[cut:]), "truncated": not ended}
            )
        return reports

    def post_process_image_text_to_text(
        self, generated_outputs: Any, skip_special_tokens: bool = True, **kwargs: Any
    ) -> list[str]:
        """For the image-text-to-text pipeline, which would otherwise run the sections together."""
        if not skip_special_tokens:
            return self.tokenizer.batch_decode(generated_outputs, **kwargs)
        texts = []
        for ids, report in zip(generated_outputs, self.decode_reports(generated_outputs), strict=True):
            text = report["findings"]
            if self.marker_ids[SEP] in ids:
                text += f"\n\nIMPRESSION: {report['impression']}"
            texts.append(text)
        return texts

    def _studies(self, images: Any, texts: Texts) -> list[list[Any]]:
        """A flat list of images is one study, or a study each, only if the number of `texts` says which."""
        count = None if texts is None else 1 if isinstance(texts, str) else len(texts)
        if images is None and count:
            return [[] for _ in range(count)]
        images = [] if images is None else images if isinstance(images, list | tuple) else [images]
        nested = [isinstance(item, list | tuple) for item in images]
        if images and all(nested):
            studies = [list(study) for study in images]
        elif not any(nested) and (len(images) < 2 or count == 1):
            studies = [list(images)]
        elif not any(nested) and count == len(images):
            studies = [[image] for image in images]
        else:
            raise ValueError("images must be a list of studies: [[a, b]] is one study, and [[a], [b]] is two")
        for number, study in enumerate(studies, 1):
            if not study:
                raise ValueError(f"study {number} has no image")
            if len(study) > self.max_images:
                raise ValueError(
                    f"a study of {len(study)} images is over this model's limit of {self.max_images} images: "
                    f"it reads {self.max_length} tokens, {self.tokens_per_image} for each image "
                    f"and {self.max_report_tokens} for the report"
                )
            require_one_patient(study)
        return studies

    def _start(self, study: list[Any]) -> list[int]:
        return [self.image_token_id] * (len(study) * self.tokens_per_image) + [self.marker_ids[BOS]]

    def _prompt(self, study: list[Any], sections: str, prefix: str | None) -> list[int]:
        if sections not in SECTION_CHOICES:
            raise ValueError(f"sections must be one of {SECTION_CHOICES}, not {sections!r}")
        skip = [self.marker_ids[NO_FINDINGS], self.marker_ids[SEP]] if sections == "impression" else []
        return self._start(study) + skip + (self.encode_text(prefix) if prefix else [])

    def _report(self, findings: str | None, impression: str | None) -> list[int]:
        ids = self.report_ids(findings, impression)
        if len(ids) > self.max_report_tokens:
            warnings.warn(f"a report was cut at the limit of {self.max_report_tokens} tokens", stacklevel=3)
        return ids[: self.max_report_tokens]

    def _marked_row(self, text: str, study: list[Any]) -> list[int]:
        if study and IMAGE not in text:
            text = IMAGE * len(study) + BOS + text.removeprefix(BOS)
        if study and text.count(IMAGE) != len(study):
            raise ValueError(f"a text has {text.count(IMAGE)} of {IMAGE} for {len(study)} images")
        ids: list[int] = []
        for part in filter(None, re.split(f"({'|'.join(map(re.escape, MARKERS))})", text)):
            repeats = self.tokens_per_image if part == IMAGE else 1
            ids += [self.marker_ids[part]] * repeats if part in MARKERS else self.encode_text(part)
        return ids

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, split_special_tokens=True)["input_ids"]

    def _decode(self, ids: list[int]) -> str:
        words = [token for token in ids if token not in self.special_ids]
        return self.tokenizer.decode(words, clean_up_tokenization_spaces=False)


def _each(name: str, value: Any, studies: list[Any]) -> list[Any]:
    """A value for each study. Only `sections` and `prefix` can be given once for several."""
    if value is None or (isinstance(value, str) and name in ("sections", "prefix")):
        return [value] * len(studies)
    values = [value] if isinstance(value, str) else list(value)
    if len(values) != len(studies):
        raise ValueError(f"{name} has {len(values)} entries for {len(studies)} studies")
    return values


def _padded(rows: list[list[int]], fill: int, side: str) -> list[list[int]]:
    length = max(map(len, rows))
    return [
        [fill] * (length - len(row)) + row if side == "left" else row + [fill] * (length - len(row)) for row in rows
    ]
