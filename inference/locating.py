"""`cxrmate.locate`: where the model looked for each sentence. A map is what it attended to, and not a diagnosis."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from cxrmate.decoding.sections import SECTIONS
from cxrmate.files.sentences import sentence_spans
from cxrmate.hub.loading import load
from cxrmate.hub.locating import DEFAULT_MODEL
from cxrmate.image_reading_cxrmate import require_one_patient
from cxrmate.imaging.arguments import as_images, as_picture
from cxrmate.metrics.labeller import Status, label_report
from cxrmate.metrics.language import is_foreign

from .attribution import Sight, attention_maps, finding_gains, gradient_maps, head_maps, keeping_features, sights
from .mentions import NO_FINDING, labeller_name
from .settings import Record

HEAD, ATTENTION, GRADIENT = "finding head", "attention", "gradient"
LEAST_GAIN = 2.0  # nats: a sentence states a finding if that finding, in the prompt, makes it seven times as likely
NEIGHBOUR_WEIGHT = 0.5  # in smoothing a map, beside 1 for the place itself
SENTENCES_AT_ONCE = 8


@dataclass
class _Sentence:
    section: str
    text: str
    ids: list[int]  # with the white space before it, as it stands in its section
    stated: list[str]
    denied: list[str]


def locate(
    images: Any,
    text: str | Mapping[str, Any],
    model: str | Path | tuple[Any, Any] = DEFAULT_MODEL,
    *,
    device: str | None = None,
    dtype: str = "float32",
) -> list[Record]:
    """An entry for each sentence of `text`, with a map over each image and the maps' peak.

    An entry has `sentence`; `image`, the index of the image with the peak; `x` and `y`, the peak as shares of that
    image's width and height; and `maps`. Each map has `values`, rows of numbers from 0 to 1, and the part of the
    original image that they cover: `x`, `y`, `width` and `height`. `findings` are those that the sentence states.
    Of the `method`s, only "finding head" has beaten the controls of docs/locating.md.

    Args:
        images: one study's images, or one image: paths, open files, bytes, PIL images or arrays.
        text: any sentences; or a record of `cxrmate.generate`, whose entries then have a `section`.
        model: a model's name, or the `(model, processor)` that `cxrmate.load` gave, which keeps its device and dtype.
    """
    if not isinstance(text, str) and not (isinstance(text, Mapping) and text.keys() & SECTIONS):
        raise ValueError("text must be a string, or a record with findings or an impression")
    network, processor = model if isinstance(model, tuple) else load(model, device, dtype)
    sources = list(map(as_picture, as_images(images)))
    require_one_patient(sources)
    fitted = list(map(processor.image_processor.fit, sources))
    with torch.inference_mode(False), torch.no_grad():
        inputs = processor(images=[fitted]).to(network.device)
        with keeping_features(network) as features:
            seen = network.see(inputs["input_ids"], inputs["pixel_values"])
        [sight] = sights(network, inputs["input_ids"], seen, features)
        if not isinstance(text, str):
            return locate_report(network, processor, sight, fitted, text)
        entries = locate_report(network, processor, sight, fitted, {"findings": text})
    return [{key: value for key, value in entry.items() if key != "section"} for entry in entries]


def locate_report(
    model: Any,
    processor: Any,
    sight: Sight,
    fitted: Sequence[Image.Image],
    report: Mapping[str, Any],
    only_stated: bool = False,
) -> list[Record]:
    """As `locate`, for an encoded study and its images as the processor `fitted` them.

    `only_stated` keeps the sentences that state a finding; or all, where neither the labeller nor a head can tell.
    """
    is_english = not is_foreign(" ".join(report.get(section) or "" for section in SECTIONS))
    sentences = list(_sentences(processor, report, is_english))
    _add_traced(model, processor, sight, sentences, is_english)
    if only_stated and (is_english or model.config.finding_labels):
        sentences = [sentence for sentence in sentences if sentence.stated]
    parts = [image.info["seen"] for image in fitted]
    return [
        {"sentence": sentence.text, "section": sentence.section, "findings": sentence.stated, "method": method}
        | _peak(maps, parts)
        | {"maps": [part | {"values": _rounded(grid)} for part, grid in zip(parts, maps, strict=True)]}
        for sentence, (method, maps) in zip(sentences, _maps(model, processor, sight, sentences), strict=True)
    ]


def _sentences(processor: Any, report: Mapping[str, Any], is_english: bool) -> Iterator[_Sentence]:
    for section in SECTIONS:
        text, last_end = report.get(section) or "", 0
        for start, end in sentence_spans(text):
            statuses = label_report(text[start:end]) if is_english else {}
            statuses.pop(NO_FINDING, None)
            denied = [name for name, status in statuses.items() if status is Status.NEGATIVE]
            stated = [name for name in statuses if name not in denied]
            yield _Sentence(section, text[start:end], _ids(processor, text[last_end:end]), stated, denied)
            last_end = end


def _ids(processor: Any, text: str) -> list[int]:
    """Without what the vocabulary cannot spell, and cut at a report's length."""
    ids = processor.tokenizer(text, add_special_tokens=False, split_special_tokens=True)["input_ids"]
    return [token for token in ids if token != processor.tokenizer.unk_token_id][: processor.max_report_tokens]


def _add_traced(model: Any, processor: Any, sight: Sight, sentences: list[_Sentence], is_english: bool) -> None:
    """Adds to each sentence those findings of the prompt that the labeller cannot read, and that caused it."""
    labels = model.config.finding_labels
    unread = [index for index in sight.present if not (is_english and labeller_name(labels[index]))]
    pieces = [list(sentence.ids) for sentence in sentences]
    if not unread or not 0 < sum(map(len, pieces)) <= processor.max_report_tokens:
        return
    first_section = sum(sentence.section == SECTIONS[0] for sentence in sentences)
    between = [model.config.no_findings_token_id] * (not first_section) + [model.config.sep_token_id]
    pieces.insert(first_section, between)
    gains = finding_gains(model, sight, pieces, unread).tolist()
    del gains[first_section]
    for sentence, row in zip(sentences, gains, strict=True):
        sentence.stated += [labels[index] for index, gain in zip(unread, row, strict=True) if gain >= LEAST_GAIN]


def _maps(model: Any, processor: Any, sight: Sight, sentences: list[_Sentence]) -> list[tuple[str, Tensor]]:
    """Each sentence's method, and its (images, side, side) from 0 to 1."""
    found: dict[int, tuple[str, Tensor]] = {}
    for place, sentence in enumerate(sentences):
        named = set(sentence.stated or sentence.denied)
        labels = enumerate(model.config.finding_labels)
        if findings := [index for index, label in labels if named & {label, labeller_name(label)}]:
            logits = head_maps(model, sight, findings)
            found[place] = HEAD, _smoothed((logits - logits.max()).exp())  # the weights with which it pools
    others = [place for place in range(len(sentences)) if place not in found]
    method, attribute = (ATTENTION, attention_maps) if sight.tokens_per_image > 1 else (GRADIENT, gradient_maps)
    for start in range(0, len(others), SENTENCES_AT_ONCE):
        places = others[start : start + SENTENCES_AT_ONCE]
        alone = [_ids(processor, sentences[place].text) for place in places]
        for place, maps in zip(places, attribute(model, sight, alone), strict=True):
            found[place] = method, _smoothed((maps - maps.median()).relu())
    return [found[place] for place in range(len(sentences))]


def _smoothed(maps: Tensor) -> Tensor:
    """Of weights, which are nothing outside an image. The greatest becomes 1."""
    weights = torch.tensor([NEIGHBOUR_WEIGHT, 1, NEIGHBOUR_WEIGHT])
    smooth = F.conv2d(maps.float().cpu()[:, None], weights.outer(weights)[None, None], padding=1)[:, 0]
    return smooth / (smooth.max() or 1)


def _peak(maps: Tensor, parts: Sequence[Mapping[str, float]]) -> Record:
    """The centre of mass of the highest cell and its neighbours."""
    image, row, column = map(int, torch.unravel_index(maps.argmax(), maps.shape))
    part, cells = parts[image], torch.arange(maps.shape[1])
    is_near = ((cells - row).abs() <= 1).outer((cells - column).abs() <= 1)
    mass, centres = maps[image].clamp(min=1e-6) * is_near, (cells + 0.5) / len(cells)
    across, down = (float(mass.sum(axis) @ centres / mass.sum()) for axis in (0, 1))
    x, y = part["x"] + part["width"] * across, part["y"] + part["height"] * down
    return {"image": image, "x": round(x, 4), "y": round(y, 4)}


def _rounded(grid: Tensor) -> list[list[float]]:
    return grid.double().round(decimals=2).tolist()
