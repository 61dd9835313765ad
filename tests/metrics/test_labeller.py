from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrmate.metrics.labeller import ABNORMAL, LABELS, Status, label_report, mentions, stated_findings

EFFUSION, DEVICES, MEDIASTINUM = "Pleural Effusion", "Support Devices", "Enlarged Cardiomediastinum"

CASES = [
    ("Nothing of note in either lung.", {"No Finding"}),
    ("Neither a lobar consolidation nor a sizeable effusion.", {"No Finding"}),
    ("No lobar consolidation, large effusion or apical pneumothorax.", {"No Finding"}),
    ("No apical pneumothorax, small effusion on the right.", {EFFUSION}),
    ("No apical pneumothorax but a layering effusion.", {EFFUSION}),
    ("No apical pneumothorax after insertion of a chest drain.", {DEVICES, "No Finding"}),
    ("No apical pneumothorax, heart is grossly enlarged.", {"Cardiomegaly"}),
    ("Gross cardiomegaly without alveolar oedema.", {"Cardiomegaly"}),
    ("Gross cardiomegaly, effusion not seen.", {"Cardiomegaly"}),
    ("Consolidation, effusion and pneumothorax are not demonstrated.", {"No Finding"}),
    ("The edema and small effusions have completely resolved.", {"No Finding"}),
    ("Left effusion, which has since resolved.", {"No Finding"}),
    ("Left effusion, now resolved.", {"No Finding"}),
    ("The left effusion has nearly resolved.", {EFFUSION}),
    ("The left effusion has not resolved.", {EFFUSION}),
    ("Partial resolution of the lingular pneumonia.", {"Pneumonia"}),
    ("Resolution of the lingular pneumonia and persistent effusion.", {EFFUSION}),
    ("No appreciable interval change in the loculated effusion.", {EFFUSION}),
    ("The nodule has not changed in size.", {"Lung Lesion"}),
    ("A nodule that was not seen on the prior film.", {"Lung Lesion"}),
    ("The clavicle fracture is not displaced.", {"Fracture"}),
    ("The nasogastric tube has been removed.", {"No Finding"}),
    ("The endotracheal tube has not been removed.", {DEVICES, "No Finding"}),
    ("Early pneumonia cannot be excluded.", {"Pneumonia"}),
    ("Early pneumonia has not been excluded.", {"Pneumonia"}),
    ("Early pneumonia is not entirely ruled out.", {"Pneumonia"}),
    ("No effusion, early pneumonia can't be excluded.", {"Pneumonia"}),
    ("Pneumonia has been ruled out.", {"No Finding"}),
    ("Pneumonia is unlikely.", {"No Finding"}),
    ("Radiographs are insensitive for rib fractures.", {"No Finding"}),
    ("INDICATION: pneumonia. Both lungs look well.", {"No Finding"}),
    ("If there is still concern for a fracture, obtain CT.", {"No Finding"}),
    ("Without older films, this could be pneumonia.", {"Pneumonia"}),
    ("Subtle fractures may not be visible.", {"No Finding"}),
    ("Normal and unchanged cardiac outline.", {"No Finding"}),
    ("No acute bony change, fracture or mass.", {"No Finding"}),
    ("No lobar consolidation, large effusion/pneumothorax.", {"No Finding"}),
    ("No apical pneumothorax, large left effusion.", {EFFUSION}),
    ("The heart and both hila are enlarged.", {"Cardiomegaly"}),
    ("Enlarged heart, pulmonary vessels are normal.", {"Cardiomegaly"}),
    ("No apical pneumothorax and a small effusion is unchanged.", {EFFUSION}),
    ("A sizeable pericardial effusion.", set()),
    ("Degeneration of the dorsal discs.", set()),
    ("Right lower zone shadowing in keeping with infection.", {"Lung Opacity", "Pneumonia"}),
    ("No shadowing in keeping with infection.", {"No Finding"}),
    ("The heart is enlarged and the mediastinum is normal.", {"Cardiomegaly"}),
    ("The heart is normal and mediastinum widened.", {MEDIASTINUM}),
    ("Enlarged heart and normal mediastinum.", {"Cardiomegaly"}),
    ("Normal heart size with enlarged pulmonary trunk.", {"No Finding"}),
    ("The heart is not significantly enlarged, basal atelectasis.", {"Atelectasis"}),
    ("The heart does not appear enlarged.", {"No Finding"}),
    ("No enlargement of the cardiac shadow.", {"No Finding"}),
    ("The cardiothoracic ratio is increased.", {"Cardiomegaly"}),
    ("Cardiac size is stable and mildly enlarged.", {"Cardiomegaly"}),
    ("Heart: enlarged\nPneumothorax: none\nEffusion: no pleural effusion\nLines and tubes: None", {"Cardiomegaly"}),
    ("No apical pneumothorax\nLingular atelectasis", {"Atelectasis"}),
    ("There is no sign of\n apical pneumothorax or\r\n effusion.", {"No Finding"}),
    ("1. NO PNEUMOTHORAX. 2. A 2.5 CM MASS.", {"Lung Lesion"}),
    ("", set()),
    (" \n.", set()),
]


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_stated_findings(text, expected):
    assert stated_findings(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Lingular atelectasis.", Status.POSITIVE),
        ("This could be atelectasis.", Status.UNCERTAIN),
        ("Atelectasis vs. pneumonia.", Status.UNCERTAIN),
        ("Atelectasis is not excluded.", Status.UNCERTAIN),
        ("No mass or atelectasis.", Status.NEGATIVE),
        ("No atelectasis on the left. Atelectasis on the right.", Status.POSITIVE),
    ],
)
def test_status(text, expected):
    assert label_report(text)["Atelectasis"] is expected


def hard_sentences():
    lines = Path(__file__).with_name("hard_sentences.txt").read_text().splitlines()
    return [line.split("=>") for line in lines if line and not line.startswith("#")]


def test_hard_sentences():
    misread = {}
    for text, expected in hard_sentences():
        stated = {label.split()[-1]: status for label, status in label_report(text).items() if status}
        stated.pop("Finding", None)
        doubted = {name[:-1] for name in expected.split() if name.endswith("?")}
        if set(stated) != set(expected.replace("?", "").split()) or any(stated[x] != Status.UNCERTAIN for x in doubted):
            misread[text] = stated
    assert not misread


@pytest.mark.parametrize("joint", [" and ", ", ", ", and ", " but ", "; ", " while "])
@pytest.mark.parametrize(
    "denial",
    ["no pneumothorax", "there is no pneumothorax", "the pneumothorax has resolved", "the drain has been removed"],
)
def test_a_denial_leaves_another_statement_alone(denial, joint):
    for statement in ("a small effusion is present", "the effusion persists", "there is an effusion"):
        for parts in ((denial, statement), (statement, denial)):
            assert stated_findings(joint.join(parts)) == {EFFUSION}, parts


def test_mentions_point_into_the_text_as_written():
    text = "İİ. No  PNEUMOTHORAX;\r\n possible ground-glass change. The heart is enlarged."
    assert [(text[each.start : each.end], each.status) for each in mentions(text)] == [
        ("PNEUMOTHORAX", Status.NEGATIVE),
        ("ground-glass", Status.UNCERTAIN),
        ("heart is enlarged", Status.POSITIVE),
    ]


sentences = st.lists(st.sampled_from([text for text, _ in CASES if text.endswith(".")]), max_size=5)


@settings(derandomize=True, deadline=None)
@given(sentences)
def test_a_report_states_what_its_sentences_state(parts):
    apart = set().union(*map(stated_findings, parts))
    assert stated_findings(" ".join(parts)) - {"No Finding"} == apart - {"No Finding"}


@settings(derandomize=True, deadline=None)
@given(st.text() | st.lists(st.sampled_from(" ".join(text for text, _ in hard_sentences()).split())).map(" ".join))
def test_any_text_gives_known_labels_and_no_finding_stands_alone(text):
    found = stated_findings(text)
    assert found - {"No Finding"} == {each.label for each in mentions(text) if each.status} <= set(LABELS)
    assert "No Finding" not in found or found <= {"No Finding", DEVICES}


def test_abnormal_leaves_out_two_labels():
    assert set(LABELS) - set(ABNORMAL) == {"No Finding", MEDIASTINUM}
