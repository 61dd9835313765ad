"""Studies and reports to tensors, and tokens back to sections."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from transformers import BatchFeature, PreTrainedTokenizerFast, ProcessorMixin

from cxrmate.configuration_cxrmate import IGNORED_LABEL, UNKNOWN, save_code
from cxrmate.decoding.sections import IMPRESSION_HEADING, SECTION_CHOICES, UNREAD_CONTEXT, SectionDecoder
from cxrmate.image_reading_cxrmate import require_one_patient
from cxrmate.imaging.arguments import as_images, as_list, as_studies
from cxrmate.imaging.processing import CXRMateImageProcessor

IMAGE, BOS, SEP, EOS, NO_FINDINGS, NO_IMPRESSION = MARKERS = "[PMT]", "[BOS]", "[SEP]", "[EOS]", "[NF]", "[NI]"
FINDING, INDICATION, PRIOR_REPORT, PRIOR_IMAGE = PROMPT_MARKERS = "[MASK]", "[PMT-SEP]", "[NPF]", "[NPI]"
MAX_CONTEXT_TOKENS = {INDICATION: 128, PRIOR_REPORT: 512}
MAX_TOKEN_LETTERS = 64  # so that the rest of a huge text is never tokenised
PROBABILITY_DIGITS = 4
# The model takes no instructions, so a user's turn gives only its images. The assistant's turn is the report.
CHAT_TEMPLATE = (
    "{% for message in messages if message.content is not string %}"
    "{% for part in message.content if part.type == 'image' %}[PMT]{% endfor %}{% endfor %}[BOS]"
    "{% for message in messages if message.role == 'assistant' %}"
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content if part.type == 'text' %}{{ part.text }}{% endfor %}{% endif %}[EOS]{% endfor %}"
)
HUB_ARGUMENTS = "cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token"
SAVED_ARGUMENTS = "tokens_per_image", "max_length", "max_report_tokens", "finding_labels", "context", "chat_template"
IMAGE_ARGUMENTS = "do_rescale", "do_normalize"
# transformers' callers pass these, and ask with False for what the processor does anyway.
OFF_ARGUMENTS = ("truncation", "return_token_type_ids", "return_mm_token_type_ids", "return_offsets_mapping")

Texts = str | Sequence[str | None] | None


class PromptStart(NamedTuple):
    ids: list[int]  # up to [BOS]
    prior_images: int  # how many of them the ids stand for
    notices: list[str]  # of context that is cut or not read


class CXRMateProcessor(ProcessorMixin):
    """Makes the model's inputs, and reads its output.

    Args:
        tokens_per_image: how many tokens the encoder makes of one image.
        max_length: the decoder's limit on a whole sequence.
        max_report_tokens: the room kept for a report, and the length at which a training report is cut.
        finding_labels, context: those of the model's config.
    """

    def __init__(
        self,
        image_processor: CXRMateImageProcessor,
        tokenizer: Any,
        tokens_per_image: int = 144,
        max_length: int = 2048,
        max_report_tokens: int = 512,
        chat_template: str | None = None,
        finding_labels: Sequence[str] | None = None,
        context: Sequence[str] | None = None,
    ) -> None:
        self.finding_labels, self.context = list(finding_labels or ()), list(context or ())
        self.tokens_per_image, self.max_length, self.max_report_tokens = tokens_per_image, max_length, max_report_tokens
        super().__init__(image_processor, tokenizer, chat_template=chat_template or CHAT_TEMPLATE)
        self.marker_ids = {marker: tokenizer.convert_tokens_to_ids(marker) for marker in MARKERS + PROMPT_MARKERS}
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
            CXRMateImageProcessor(**saved["image_processor"] | {n: kwargs[n] for n in IMAGE_ARGUMENTS if n in kwargs}),
            PreTrainedTokenizerFast.from_pretrained(pretrained_model_name_or_path, **hub),
            **{name: kwargs.get(name, saved.get(name)) for name in SAVED_ARGUMENTS},
        )

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> Any:
        save_code(save_directory)
        return super().save_pretrained(save_directory, *args, **kwargs)

    @property
    def max_images(self) -> int:
        return self._prompt_room // self.tokens_per_image

    @property
    def _prompt_room(self) -> int:
        """The tokens that images and context can take."""
        return self.max_length - self.max_report_tokens - 1 - len(self.finding_labels)

    def __call__(
        self,
        images: Any = None,
        text: Texts = None,
        *,
        findings: Texts = None,
        impression: Texts = None,
        sections: str | Sequence[str] = "both",
        prefix: Texts = None,
        present: Sequence[Sequence[str] | Mapping[str, bool | None] | None] | None = None,
        indication: Texts = None,
        prior_images: Any = None,
        prior_report: Texts = None,
        return_tensors: str | None = "pt",
        padding: bool | str = True,
        padding_side: str | None = None,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        add_special_tokens: bool = False,
        device: Any = None,
        as_bytes: bool = False,
        **others: Any,
    ) -> BatchFeature:
        """Prompts for `generate`, padded on the left; or, given reports, whole sequences with `labels`.

        Args:
            images: a list of studies, each a list of images (paths, PIL images, arrays or tensors); or one image.
            findings, impression: each study's report. A missing or blank section becomes [NF] or [NI].
            sections: what to write: "both", "findings" or "impression"; one for all studies or one for each.
            prefix: text that opens the first section written.
            present: for a model with a finding head, each study's findings: a list of those that it has, or a mapping
                from some to True or False. The head decides the rest. A study with these and no report trains the head.
            indication, prior_images, prior_report: for a model that reads them, each study's, or None.
            text: the chat template's output, in which markers such as [SEP] are markers. Everywhere else they are text.
            add_special_tokens: accepted for transformers' callers; the markers are always as above.
            device: where the tensors are to be. It is sent one byte a pixel, so this is faster than `.to(device)`.
            as_bytes: gives those bytes as `pixel_bytes`, of which `image_processor.normalised` makes `pixel_values`.
        """
        image_options = {name: others.pop(name) for name in IMAGE_ARGUMENTS if name in others}
        if unknown := [
            name for name, value in others.items() if value is not None and (value or name not in OFF_ARGUMENTS)
        ]:
            raise TypeError(f"the processor does not take {', '.join(unknown)}")
        labelled = findings is not None or impression is not None
        if labelled + (text is not None) + (sections != "both" or prefix is not None) > 1:
            raise ValueError("give only one of: findings and impression; sections and prefix; text")
        studies = self._studies(images, next((t for t in (text, findings, impression) if t is not None), None))
        count = len(studies)
        wanted = _texts("sections", sections, count, shared=True)
        states = [self._states(listed) for listed in _each("present", present, count)] if present is not None else None
        starts, pictures = self._starts(studies, indication, prior_images, prior_report)

        data: dict[str, Any] = {}
        if text is not None:
            rows = list(map(self._marked_row, _texts("text", text, count), studies, starts))
        elif labelled:
            pairs = zip(_texts("findings", findings, count), _texts("impression", impression, count), strict=True)
            reports = [self._report(*pair) if states is None or any(pair) else [] for pair in pairs]
            rows = [start + report for start, report in zip(starts, reports, strict=True)]
            data["labels"] = [[IGNORED_LABEL] * len(ids) + report for ids, report in zip(starts, reports, strict=True)]
        else:
            rows = list(map(self._prompt, starts, wanted, _texts("prefix", prefix, count, shared=True)))
        data |= {"input_ids": rows, "attention_mask": [[1] * len(row) for row in rows]}
        length = _padded_length(max(map(len, rows)), padding, max_length, pad_to_multiple_of)
        fills = {"input_ids": self.tokenizer.pad_token_id, "attention_mask": 0, "labels": IGNORED_LABEL}
        side = padding_side or ("right" if labelled else "left")
        data = {name: [_padded(row, length, fills[name], side) for row in values] for name, values in data.items()}
        if "findings" in wanted:
            data["findings_only"] = [section == "findings" for section in wanted]
        if states is not None:
            data["finding_states"] = states
        if images is not None:
            data |= self.image_processor(pictures, device=device, as_bytes=as_bytes, **image_options)
        batch = BatchFeature(data, tensor_type=return_tensors)
        return batch if device is None else batch.to(device)

    def prompt_start(
        self, images: int, indication: str | None = None, prior_images: int = 0, prior_report: str | None = None
    ) -> PromptStart:
        """Of a study with that many images. The room goes to them, then the prior's, the indication and the report."""
        markers, notices = self.marker_ids, []
        if indication and "indication" not in self.context:
            notices.append(UNREAD_CONTEXT["indication"])
            indication = None
        if (prior_images or prior_report) and "prior" not in self.context:
            notices.append(UNREAD_CONTEXT["prior"])
            prior_images, prior_report = 0, None
        if images + prior_images > self.max_images:
            notices.append(f"a prior study was cut at the limit of {self.max_images} images in all")
            prior_images = self.max_images - images

        ids = [markers[IMAGE]] * (images * self.tokens_per_image)
        ids += [markers[PRIOR_IMAGE]] * (prior_images * self.tokens_per_image)
        room = self._prompt_room - len(ids)
        ids += [markers[FINDING]] * len(self.finding_labels)
        texts = (INDICATION, indication, "an indication"), (PRIOR_REPORT, prior_report, "a prior report")
        for marker, text, name in texts:
            if text and text.strip():
                limit = min(room, MAX_CONTEXT_TOKENS[marker])
                segment = [markers[marker], *self.encode_text(text.strip()[: (limit + 1) * MAX_TOKEN_LETTERS])]
                if len(segment) > limit:
                    notices.append(f"{name} was cut at {limit} tokens")
                ids += segment[:limit]
                room -= len(segment[:limit])
        return PromptStart([*ids, markers[BOS]], prior_images, notices)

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
        bos, sep, eos, reports = self.marker_ids[BOS], self.marker_ids[SEP], self.marker_ids[EOS], []
        for row in sequences:
            ids = row.tolist() if hasattr(row, "tolist") else list(row)
            ids = ids[ids.index(bos) :] if bos in ids else ids  # without the context
            ended = eos in ids
            ids = ids[: ids.index(eos)] if ended else ids
            cut = ids.index(sep) if sep in ids else len(ids)
            reports.append(
                {"findings": self._decode(ids[:cut]), "impression": self._decode(ids[cut:]), "truncated": not ended}
            )
        return reports

    def decode_findings(self, probabilities: Any, prompted: Any) -> dict[str, Any]:
        """`probabilities` by name, and the findings that the prompt gave as `present`, from a study's rows of `see`."""
        rounded = [round(probability, PROBABILITY_DIGITS) for probability in probabilities.tolist()]
        return {
            "probabilities": dict(zip(self.finding_labels, rounded, strict=True)),
            "present": [name for name, given in zip(self.finding_labels, prompted.tolist(), strict=True) if given],
        }

    def decode(self, token_ids: Any, *args: Any, **kwargs: Any) -> Any:
        """As the tokenizer's. With `skip_special_tokens`, a heading stands between the sections."""
        return SectionDecoder(self.tokenizer, self.marker_ids[SEP]).decode(token_ids, *args, **kwargs)

    def batch_decode(self, sequences: Any, *args: Any, **kwargs: Any) -> list[str]:
        return [self.decode(ids, *args, **kwargs) for ids in sequences]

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
                text += IMPRESSION_HEADING + report["impression"]
            texts.append(text)
        return texts

    def _studies(self, images: Any, texts: Texts) -> list[list[Any]]:
        count = None if texts is None else 1 if isinstance(texts, str | float) else len(texts)
        if images is None and count:
            return [[] for _ in range(count)]
        studies = as_studies(images, count)
        for number, study in enumerate(studies, 1):
            if not study:
                raise ValueError(f"study {number} has no image")
            if len(study) > self.max_images:
                raise ValueError(
                    f"a study of {len(study)} images is over this model's limit of {self.max_images} images: "
                    f"it reads {self.max_length} tokens, {self.tokens_per_image} for each image "
                    f"and {self.max_report_tokens} for the report"
                )
        return studies

    def _states(self, present: Any) -> list[int]:
        if not self.finding_labels:
            raise ValueError("this model has no finding head, so it takes no findings in `present`")
        if isinstance(present, str):
            raise ValueError("`present` needs a list of findings for each study")
        if present is not None and not isinstance(present, Mapping):
            present = dict.fromkeys(self.finding_labels, False) | dict.fromkeys(present, True)
        if unknown := [name for name in present or () if name not in self.finding_labels]:
            raise ValueError(f"this model has no finding {unknown[0]!r}; it has {', '.join(self.finding_labels)}")
        states = [(present or {}).get(name) for name in self.finding_labels]
        return [UNKNOWN if state is None else int(bool(state)) for state in states]

    def _starts(
        self, studies: list[list[Any]], indication: Texts, prior_images: Any, prior_report: Texts
    ) -> tuple[list[list[int]], list[Any]]:
        """Each study's tokens up to [BOS], and all the images that they stand for."""
        count = len(studies)
        if count == 1 and not any(item is None or as_list(item) is not None for item in as_images(prior_images)):
            prior_images = [prior_images]  # one study's, without the outer list
        indications, reports = _texts("indication", indication, count), _texts("prior_report", prior_report, count)
        priors = [as_images(images) for images in _each("prior_images", prior_images, count)]
        starts, pictures = [], []
        for study, asked, prior, report in zip(studies, indications, priors, reports, strict=True):
            start = self.prompt_start(len(study), asked, len(prior), report)
            for notice in start.notices:
                warnings.warn(notice, stacklevel=3)
            shown = study + prior[: start.prior_images]
            require_one_patient(shown)
            starts.append(start.ids)
            pictures += shown
        return starts, pictures

    def _prompt(self, start: list[int], sections: str | None, prefix: str | None) -> list[int]:
        if sections not in SECTION_CHOICES:
            raise ValueError(f"sections must be one of {SECTION_CHOICES}, not {sections!r}")
        skip = [self.marker_ids[NO_FINDINGS], self.marker_ids[SEP]] if sections == "impression" else []
        return start + skip + (self.encode_text(prefix) if prefix else [])

    def _report(self, findings: str | None, impression: str | None) -> list[int]:
        ids = self.report_ids(findings, impression)
        if len(ids) > self.max_report_tokens:
            warnings.warn(f"a report was cut at the limit of {self.max_report_tokens} tokens", stacklevel=3)
        return ids[: self.max_report_tokens]

    def _marked_row(self, text: str | None, study: list[Any], start: list[int]) -> list[int]:
        """The text's own image markers and [BOS] give way to `start`."""
        text = text or ""
        if study and IMAGE in text and text.count(IMAGE) != len(study):
            raise ValueError(f"a text has {text.count(IMAGE)} of {IMAGE} for {len(study)} images")
        ids = list(start) if study else []
        text = text.replace(IMAGE, "").removeprefix(BOS) if study else text
        for part in filter(None, re.split(f"({'|'.join(map(re.escape, MARKERS))})", text)):
            repeats = self.tokens_per_image if part == IMAGE else 1
            ids += [self.marker_ids[part]] * repeats if part in MARKERS else self.encode_text(part)
        return ids

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, split_special_tokens=True)["input_ids"]

    def _decode(self, ids: list[int]) -> str:
        words = [token for token in ids if token not in self.special_ids]
        return self.tokenizer.decode(words, clean_up_tokenization_spaces=False)


def _each(name: str, values: Any, count: int) -> list[Any]:
    values = [None] * count if values is None else list(values)
    if len(values) != count:
        raise ValueError(f"{name} has {len(values)} entries for {count} studies")
    return values


def _texts(name: str, texts: Any, count: int, shared: bool = False) -> list[str | None]:
    """A text or None for each study. A `shared` one can be given once for all. Blanks and pandas' NaN are None."""
    if isinstance(texts, str | float):
        texts = [texts] * (count if shared else 1)
    values = [
        None if str(text) in ("nan", "<NA>") and not isinstance(text, str) else text
        for text in _each(name, texts, count)
    ]
    if wrong := [value for value in values if not isinstance(value, str | None)]:
        raise ValueError(f"{name} must be text or None for each study, not {type(wrong[0]).__name__}")
    return [value if value and value.strip() else None for value in values]


def _padded_length(longest: int, padding: bool | str, max_length: int | None, multiple: int | None) -> int:
    """0 for no padding."""
    if padding not in (True, False, "longest", "max_length", "do_not_pad"):
        raise ValueError(f"padding must be True, False, 'longest', 'max_length' or 'do_not_pad', not {padding!r}")
    if padding == "max_length" and max_length is None:
        raise ValueError("padding='max_length' needs max_length")
    if max_length is not None and longest > max_length:
        raise ValueError(f"a sequence has {longest} tokens, over max_length={max_length}; the processor cuts no image")
    length = (
        0 if padding in (False, "do_not_pad") else max_length if padding == "max_length" and max_length else longest
    )
    return length + -length % (multiple or 1)


def _padded(row: list[int], length: int, fill: int, side: str) -> list[int]:
    padding = [fill] * (length - len(row))
    return padding + row if side == "left" else row + padding
