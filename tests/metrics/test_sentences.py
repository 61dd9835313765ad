import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrmate.files.sentences import split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["A 2.5 cm mass vs. fluid.", "Told Dr. Roe."],
        ["No opacity, e.g. pneumonia, i.e. clear...", "Well!"],
        ["No effusion.", "2.", "Edema."],
        ["It measures\n2.5 cm and is\nround."],
        ["无积液。", "心脏增大。"],
    ],
)
def test_where_sentences_end(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


@settings(derandomize=True, deadline=None)
@given(st.text("aE1 .\n?-"))
def test_only_white_space_is_lost(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())
