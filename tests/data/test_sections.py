import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrmate.data.footers import without_footer
from cxrmate.data.sections import split_mimic_sections, split_sections
from cxrmate.files.tables import read_rows

from ..growth import assert_linear


@pytest.mark.parametrize(
    "report, sections",
    [
        (" FINDINGS:  Clear\n lungs.\n \n IMPRESSION:\n \n Normal.\n", ("Clear lungs.", "Normal.")),
        ("HISTORY: Cough.\r\nIMPRESSION: Normal.\r\nNOTIFICATION: Called.", ("", "Normal.")),
        ("Findings: Clear. Impression: Normal.", ("Clear.", "Normal.")),
        ("FINDINGS\nClear.\nCONCLUSION\nNormal.", ("Clear.", "Normal.")),
        ("FINDINGS:\nLUNGS: Clear.\nHEART: Small.\nRECOMMENDATION(S): None.", ("LUNGS: Clear. HEART: Small.", "")),
        ("FINDINGS AND IMPRESSION: Clear.", ("", "Clear.")),
        ("HISTORY: Cough.\nCHEST, TWO VIEWS: Clear.\nIMPRESSION: Normal.", ("Clear.", "Normal.")),
        ("CHEST, TWO VIEWS: 1 May\nFINDINGS: Clear.\nRIBS: Whole.", ("Clear. RIBS: Whole.", "")),
        ("Seen today CLINICAL FINDINGS: Crackles.\nIMPRESSION: Normal.", ("", "Normal.")),
        ("FINDINGS\n--------\nClear.\nIMPRESSION: Normal.\n\nSigned by A. Name", ("Clear.", "Normal.")),
        ("IMPRESSION: Normal.\nFINDINGS: Clear.", ("Clear.", "Normal.")),
        ("WET READ: IMPRESSION: Draft.\n   FINAL REPORT\n IMPRESSION: Normal.", ("", "Normal.")),
        ("IMPRESSION: These findings: none is new.", ("", "These findings: none is new.")),
        ("FINDINGS: As on the earlier\n study: no change.", ("As on the earlier study: no change.", "")),
        ("findings: clear. impression: normal.", ("clear.", "normal.")),
        ("Clear lungs.", ("", "")),
    ],
)
def test_reports(report, sections):
    assert split_sections(report)[:2] == sections


prose = st.lists(st.sampled_from(["no", "effusion.", "<5", "mm", "findings", "study", "PA:", "1."]), max_size=30).map(
    " ".join
)


@settings(derandomize=True, deadline=None)
@given(prose, prose, prose, st.integers(15, 80))
def test_wrapping_changes_nothing(history, findings, impression, width):
    parts = f"INDICATION: {history}", f"FINDINGS: {findings}", f"IMPRESSION: {impression}"
    report = "\n \n".join(textwrap.fill(part, width, subsequent_indent=" ") for part in parts)
    assert split_sections(report) == (findings, impression, history)


@pytest.mark.parametrize("split", [split_sections, split_mimic_sections])
def test_the_indication_takes_the_history(split):
    report = (
        " INDICATION: Cough.\n CLINICAL FINDINGS: Crackles.\n HISTORY: Cough.\n AP VIEW: Clear.\n CONCLUSION: Normal."
    )
    assert split(report) == ("Clear.", "Normal.", "Cough. Crackles.")


@pytest.mark.parametrize(
    "report, sections",
    [
        (" CHEST, TWO VIEWS:  Clear\n lungs.\n \n IMPRESSION:  Normal.", ("Clear lungs.", "Normal.")),
        (" FINDINGS: Clear.\n PORTABLE CHEST:\n \n IMPRESSION: Normal.", ("Clear.", "Normal.")),
        (" FINDINGS/IMPRESSION: Normal.", ("", "Normal.")),
        (" PROVISIONAL FINDINGS IMPRESSION (PFI): Draft.\n IMPRESSION: Normal.", ("", "Normal.")),
        (" FINDINGS: Clear.\n ABDOMEN: Gas.\n REFERENCE EXAM: None.", ("Clear.", "")),
        (" CHEST: Title.\n OTHER FINDINGS: Clear.\n COMPARISON CHEST FILM: May.", ("Clear.", "")),
        (" HISTORY OF CHEST PAIN: Yes.\n ADDENDUM TO CHEST: Called.", ("", "")),
    ],
)
def test_mimic_cxrs_own_rules(report, sections):
    assert split_mimic_sections(report)[:2] == sections


@pytest.mark.parametrize("between", ["\n\n", "\r\n", " "])
@pytest.mark.parametrize(
    "footer",
    [
        "Electronically signed by Alan Invented, MD\nPatient: Jane Madeup MRN: 0012345",
        "This report has been electronically signed and verified by Alan Invented",
        "*** ELECTRONICALLY VERIFIED 01/02/2024 ***",
        "Dictated and signed by: Invented, Alan",
        "Signed on 1 May by Alan Invented",
        "Reported by Dr Invented",
        "Read by: AI",
        "Interpreted by Alan Invented",
        "Alan B. Invented, M.D.",
        "Dr. Alan Invented\nConsultant",
        "Attending Radiologist: Alan Invented",
        "Patient: Jane Madeup",
        "PATIENT NAME: MADEUP, JANE",
        "Madeup, Jane MRN 0012345",
        "DOB: 01/02/1950",
        "Accession #: 123",
        "/s/ Alan Invented",
        "Firmato digitalmente da Alan Invented",
    ],
)
def test_footers(footer, between):
    assert without_footer(f"1. Edema.\n2. No effusion.{between}{footer}") == "1. Edema.\n2. No effusion."


def test_a_footer_after_a_line_without_a_stop():
    assert without_footer("Normal\nJane Madeup DOB: 1950") == without_footer("Normal MRN: 7") == "Normal"
    assert without_footer("Normal Dictated by Alan Invented") == "Normal"


@pytest.mark.parametrize(
    "text",
    [
        "The patient is rotated. Patient positioning limits the study.",
        "A nodule. Verified by CT. Reported by the patient as painful.",
        "Pain, as\nreported by Jane's nurse. No fracture.",
        "Discussed with\nDr. Invented, who agrees. No effusion.",
        "No effusion. Dr. Invented was told. Edema.",
        "CLEAR LUNGS. CHANGES DO NOT PERSIST. MR IS ADVISED.",
        "Follow up as dictated by the symptoms.",
        "Heart: Normal.\nLungs: Clear.",
    ],
)
def test_findings_are_no_footer(text):
    assert without_footer(text) == text


def test_no_real_section_is_cut(real_data):
    rows = [row for _, row in read_rows(real_data / "openi/indiana_reports.csv", ["uid"])]
    texts = [row[name] for row in rows for name in ("findings", "impression", "indication")]
    assert [text for text in texts if without_footer(text) != text] == []


pieces = [
    " ",
    "\n",
    "\r",
    ".",
    ":",
    "-",
    "*",
    ",",
    "A",
    "Aa",
    "Dr. ",
    "FINDINGS",
    "CHEST:",
    "HISTORY:",
    "read by ",
    "é",
]


@pytest.mark.parametrize("split", [split_sections, split_mimic_sections, without_footer])
@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.sampled_from(["", "FINDINGS: "]), st.lists(st.sampled_from(pieces), min_size=1, max_size=3).map("".join))
def test_time_is_in_proportion_to_the_input(split, start, unit):
    assert_linear(lambda count: split(start + unit * count))
