import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image
from torchvision.transforms import v2

from cxrmate import CXRMateImageProcessor, CXRMateProcessor

TEXT = st.lists(st.text() | st.sampled_from(["[SEP]", "[EOS]", "[PMT]", "[NF]", " .", " n't"])).map("".join)


@pytest.fixture(scope="module")
def processor(tiny_model_folder):
    return CXRMateProcessor.from_pretrained(tiny_model_folder)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(TEXT, TEXT)
@example("<5 mm", "Nódulo")
@example("a [SEP] b", " two\r\nlines\t")
def test_any_text_comes_back_exactly(processor, findings, impression):
    expected = {"findings": findings * bool(findings.strip()), "impression": impression * bool(impression.strip())}
    assert processor.decode_reports([processor.report_ids(findings, impression)]) == [{**expected, "truncated": False}]
    assert processor.tokenizer.decode(processor.tokenizer(findings)["input_ids"], skip_special_tokens=True) == findings


def test_missing_sections_and_labels(processor, make_image):
    batch = processor(images=[[make_image(0)], [make_image(1)] * 2], findings=[" ", "a"], impression=["b", None])
    a, b = processor.encode_text("a") + processor.encode_text("b")
    assert batch["input_ids"].tolist() == [[8] * 4 + [1, 6, 3, b, 2] + [4] * 4, [8] * 8 + [1, a, 3, 7, 2]]
    assert batch["labels"].tolist() == [[-100] * 5 + [6, 3, b, 2] + [-100] * 4, [-100] * 9 + [a, 3, 7, 2]]
    assert batch["pixel_values"].shape == (3, 3, 64, 64)


def test_a_long_report_is_cut_without_an_end_marker(processor, make_image):
    with pytest.warns(UserWarning, match="512"):
        batch = processor(images=make_image(0), findings="x" * 600, impression="y")
    assert (batch["labels"] != -100).sum() == 512
    assert processor.decode_reports(batch["input_ids"])[0]["truncated"]


def test_a_study_that_is_too_long_is_refused_before_any_image_is_read(processor):
    with pytest.raises(ValueError, match=r"limit of 383 images.*2048 tokens"):
        processor(images=[["absent.png"] * 384])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"images": [[]]}, "no image"),
        ({"images": [["a.png"], "b.png"]}, "list of studies"),
        ({"images": ["a.png", "b.png"]}, "list of studies"),
        ({"images": [["a.png", "b.png"]], "findings": ["x", "y"]}, "2 entries for 1 studies"),
        ({"images": "a.png", "sections": "all"}, "sections must be"),
        ({"images": "a.png", "sections": "findings", "findings": "x"}, "only one of"),
    ],
)
def test_bad_arguments_name_the_cause(processor, arguments, message):
    with pytest.raises(ValueError, match=message):
        processor(**arguments)


def test_the_chat_template_gives_the_same_prompt(processor, make_image):
    images = [make_image(0), make_image(1)]
    content = [*({"type": "image", "image": image} for image in images), {"type": "text", "text": "Describe [SEP]."}]
    inputs = processor.apply_chat_template(
        [{"role": "user", "content": content}], tokenize=True, return_dict=True, return_tensors="pt"
    )
    for name, tensor in processor(images=[images]).items():
        assert torch.equal(inputs[name], tensor)


@pytest.mark.parametrize("shape", [(500, 431), (200, 301), (384, 384), (401, 777, 3)])
def test_pixels_are_the_published_transforms(shape):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8))
    processor = CXRMateImageProcessor()
    published = v2.Compose(
        [
            *(v2.PILToTensor(), v2.Grayscale(3), v2.Resize(384, antialias=True), v2.CenterCrop(384)),
            *(v2.ToDtype(torch.float32, scale=True), v2.Normalize(processor.image_mean, processor.image_std)),
        ]
    )
    for pixels in processor([image, processor.fit(image)])["pixel_values"]:
        assert torch.equal(pixels, published(image))


@pytest.mark.parametrize("options", [{}, {"do_normalize": False}, {"do_rescale": False}], ids=str)
def test_bytes_are_normalised_on_the_device_to_the_same_values(processor, device, options):
    levels = Image.fromarray(np.arange(64 * 64).reshape(64, 64).astype(np.uint8))
    images = processor.image_processor
    expected = v2.ToDtype(torch.float32, scale=options.get("do_rescale", True))(v2.PILToTensor()(levels))
    expected = expected.repeat(1, 3, 1, 1)
    if options.get("do_normalize", True):
        expected = v2.Normalize(images.image_mean, images.image_std)(expected)
    batch, as_bytes = processor(images=levels, device=device, **options), processor(images=levels, as_bytes=True)
    assert {tensor.device.type for tensor in batch.values()} == {device}
    assert torch.equal(batch["pixel_values"].cpu(), expected)
    assert (as_bytes["pixel_bytes"].dtype, as_bytes["pixel_bytes"].shape) == (torch.uint8, (1, 1, 64, 64))
    assert torch.equal(images.normalised(as_bytes["pixel_bytes"].to(device), **options), batch["pixel_values"])


def test_only_bytes_leave_the_host(processor, make_image, monkeypatch):
    sent, to = [], torch.Tensor.to
    monkeypatch.setattr(torch.Tensor, "to", lambda x, *a, **k: sent.append(x.nbytes * x.is_cpu) or to(x, *a, **k))
    pixels = processor(images=[[make_image(0)]], device="meta")["pixel_values"]
    assert (pixels.is_meta, pixels.dtype, pixels.shape, max(sent)) == (True, torch.float32, (1, 3, 64, 64), 64 * 64)
