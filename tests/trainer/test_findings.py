from types import SimpleNamespace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrmate.metrics.labeller import ABNORMAL
from cxrmate.trainer.finding_guide import FindingGuide, GuidedCollator
from cxrmate.trainer.phrasebook import CLOSING, DENIALS, OPENING
from cxrmate.trainer.rewards import consistency
from cxrmate.trainer.rewording import TOPICS, common_sentences, contradictions, reworded, topics
from cxrmate.trainer.studies import joined

SENTENCES = [row[2] for row in OPENING + CLOSING + DENIALS if row[2]]
SENTENCES += ["No effusion or pneumothorax.", "Normal heart and clear lungs.", "History of a fall in Rome."]


class BareCollator:
    def __call__(self, rows):
        return {"rows": rows}

    def study_seed(self, row):
        return row["study_id"]


def guided(rows, **options):
    args = SimpleNamespace(**{"reword_reports": 0, "borrowed_findings_share": 0, "finding_slope": 0, **options})
    return GuidedCollator(BareCollator(), [row["reference"] for row in rows], args)(rows)


def test_the_decoder_sees_finding_logits_on_the_side_of_the_target():
    rows = [{"study_id": 0, "reference": "Cardiomegaly. Edema.", "findings": "Cardiomegaly.", "impression": ""}] * 2
    guide, embeds = FindingGuide(guided(rows)["finding_labels"], torch.tensor([1, 2])), torch.randn(3, 4, 32)
    seen = guide(None, None, embeds)
    for study in (seen[:1], seen[1:]):
        assert (study.mean((0, 1))[: len(ABNORMAL)] > 0).tolist() == [label == "Cardiomegaly" for label in ABNORMAL]
    assert torch.equal(seen[..., len(ABNORMAL) :], embeds[..., len(ABNORMAL) :])
    assert guide.loss > 0


def test_a_drawn_logit_gives_the_chance_that_its_finding_is_written():
    texts = ["Cardiomegaly." if index % 10 == 0 else "No effusion." for index in range(6000)]
    rows = [{"study_id": i, "reference": text, "findings": text, "impression": ""} for i, text in enumerate(texts)]
    batch = guided(rows, reword_reports=1, borrowed_findings_share=0.5, finding_slope=2)
    truth, sign, drawn = batch["finding_labels"][..., TOPICS.index("Cardiomegaly")].T
    assert (sign > 0).tolist() == ["Cardiomegaly" in topics(joined(row)) for row in batch["rows"]]
    assert truth.mean() == pytest.approx(0.1) and drawn[truth > 0].mean() > drawn[truth == 0].mean() + 2
    for centre in (-1, 0, 1):
        near = (drawn - centre).abs() < 0.4
        assert abs((sign[near] > 0).float().mean() - (2 * drawn[near]).sigmoid().mean()) < 0.05


def test_each_phrase_states_its_own_findings():
    for names, _, sentence, summary in OPENING + CLOSING:
        assert set(names) <= topics(sentence) <= {*names, "Lung Opacity"}
        assert topics(summary) <= topics(sentence)
    assert {name for row in OPENING + CLOSING for name in row[0]} == set(TOPICS)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(SENTENCES), max_size=8), st.lists(st.sampled_from(SENTENCES), max_size=3), st.booleans()
)
def test_rewording_keeps_the_findings_and_never_contradicts_them(findings, impression, common):
    row = {"findings": " ".join(findings), "impression": " ".join(impression)}
    text = joined(reworded(row, joined(row), lambda _: common))
    assert topics(text) == topics(joined(row))
    assert contradictions(text) == 0 and "Rome" not in text


def test_only_shared_normal_sentences_stay_as_written():
    shared = {"findings": "The trachea is midline.", "impression": "Nothing is not normal."}
    own = "Slight cardiomegaly after a fall. The trachea is midline. No effusion, nor a pneumothorax, in Mr Rossi."
    row = {"findings": own, "impression": "No acute disease."}
    assert reworded(row, joined(row), common_sentences([shared, row], 2).__contains__) == {
        "findings": "The heart is mildly enlarged. The trachea is midline. No pleural effusion. No pneumothorax.",
        "impression": "Mild cardiomegaly.",
    }


def test_a_contradiction_costs_reward():
    reports = ["Small effusion. No pneumothorax.", "Small effusion. No effusion or pneumothorax.", ""]
    assert consistency(reports) == [0, -1, 0]
