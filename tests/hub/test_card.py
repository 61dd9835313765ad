import pytest

from cxrmate.hub.card import write_card
from cxrmate.hub.widget import Example

from ..conftest import TINY_ENCODER

OPTIONS = {
    "vision_config": TINY_ENCODER | {"whole_image": True},
    "finding_labels": ["Edema", "Fracture"],
    "context": ["indication"],
}


@pytest.mark.parametrize("options", [{}, OPTIONS])
def test_the_card_says_what_the_model_sees(make_model, tmp_path, options):
    examples = [Example("example.png", "FINDINGS: Clear.", had_footer=False)]
    write_card(*make_model(lively=False, **options), tmp_path, title="M", name=".", examples=examples, source=tmp_path)
    card = (tmp_path / "README.md").read_text()
    for words in ("whole, reduced to 64 pixels", "go into the prompt: Edema, Fracture", "also reads the indication"):
        assert (words in card) == bool(options)
    assert ("cropped to the centre" in card) == (not options)
