import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrmate.data.sections import split_sections


@pytest.mark.parametrize(
    "report, sections",
    [
        (" FINDINGS:  Clear\n lungs.\n \n IMPRESSION:\n \n Normal.\n", ("Clear lungs.", "Normal.")),
        ("HISTORY: Cough.\r\nIMPRESSION: Normal.\r\nNOTIFICATION: Called.", ("", "Normal.")),
        ("Findings: Clear. Impression: Normal.", ("Clear.", "Normal.")),
        ("FINDINGS\nClear.\nCONCLUSION\nNormal.", ("Clear.", "Normal.")),
        ("FINDINGS:\nLUNGS: Clear.\nHEART: Small.\nRECOMMENDATION(S): None.", ("LUNGS: Clear. HEART: Small.", "")),
        ("FINDINGS AND IMPRESSION: Clear.", ("Clear.", "")),
        ("IMPRESSION: Normal.\nFINDINGS: Clear.", ("Clear.", "Normal.")),
        ("WET READ: IMPRESSION: Draft.\n   FINAL REPORT\n IMPRESSION: Normal.", ("", "Normal.")),
        ("IMPRESSION: These findings: none is new.", ("", "These findings: none is new.")),
        ("FINDINGS: As on the earlier\n study: no change.", ("As on the earlier study: no change.", "")),
        ("findings: clear. impression: normal.", ("clear.", "normal.")),
        ("Clear lungs.", ("", "")),
    ],
)
def test_reports(report, sections):
    assert split_sections(report) == sections


prose = st.lists(st.sampled_from(["no", "effusion.", "<5", "mm", "findings", "study", "PA:", "1."]), max_size=30).map(
    " ".join
)


@settings(derandomize=True, deadline=None)
@given(prose, prose, prose, st.integers(15, 80))
def test_wrapping_changes_nothing(history, findings, impression, width):
    parts = f"INDICATION: {history}", f"FINDINGS: {findings}", f"IMPRESSION: {impression}"
    report = "\n \n".join(textwrap.fill(part, width, subsequent_indent=" ") for part in parts)
    assert split_sections(report) == (findings, impression)
