import pytest

from cxrmate.metrics import load_metric
from cxrmate.metrics.faults import comparisons, contradictions


@pytest.mark.parametrize(
    ("text", "findings"),
    [
        ("The lungs are clear. There is a lingular opacity.", ["Lung Opacity"]),
        ("Heart size is normal. Moderate cardiomegaly.", ["Cardiomegaly"]),
        ("Small left effusion. No effusion or pneumothorax.", ["Pleural Effusion"]),
        ("Clear lungs. No effusion. Edema and effusions.", ["Edema", "Pleural Effusion"]),
        ("Lobar pneumonia. No acute cardiopulmonary process.", ["Pneumonia"]),
        ("A lung mass. Normal chest.", ["Lung Lesion"]),
        ("Small left effusion. No right effusion.", []),
        ("No large effusion. Trace effusion.", []),
        ("Lingular opacity. The lungs are otherwise clear.", []),
        ("Lingular opacity. The right lung is clear.", []),
        ("The lungs are clear except for basal atelectasis.", []),
        ("The lungs are clear of consolidation. A nodule.", []),
        ("Heart size is normal. Stable cardiac silhouette.", []),
        ("The chest tube was removed. A catheter ends in the cava.", []),
        ("No large effusion or pneumothorax. A small pneumothorax.", ["Pneumothorax"]),
        ("No acute rib fracture. An old rib fracture.", []),
        ("The lungs are clear. Apical scarring and a calcified nodule.", []),
        ("", []),
    ],
)
def test_contradictions(text, findings):
    assert [found.finding for found in contradictions(text)] == findings


@pytest.mark.parametrize(
    "text",
    [
        "Unchanged from the prior study.",
        "Stable cardiomegaly.",
        "The effusion has slightly increased.",
        "Compared with the previous radiograph, the heart is larger.",
        "No significant interval change.",
        "A nodule is again seen.",
        "New left effusion, recommend follow-up.",
        "Larger than on prior.",
    ],
)
def test_a_comparison(text):
    assert comparisons(f"The heart is normal. {text}") == [text]


@pytest.mark.parametrize(
    "text",
    [
        "No prior study is available for comparison.",
        "Comparison: None.",
        "Prior films are not available.",
        "Comparison with previous films would be helpful.",
        "Recommend follow-up to ensure resolution.",
        "Short interval follow-up is advised.",
        "Evidence of prior granulomatous disease and previous sternotomy.",
        "The right hilum is dense compared with the left.",
        "Increased interstitial markings and degenerative changes.",
    ],
)
def test_no_comparison(text):
    assert not comparisons(text)


@pytest.mark.parametrize(
    ("name", "faulty"),
    [
        ("no-contradiction", "No edema. Mild edema."),
        ("no-invented-comparison", "Edema has improved."),
        ("no-loop", "Mild edema. Mild edema."),
    ],
)
def test_faults_as_rewards(name, faulty):
    assert load_metric(name).rewards(["Mild edema.", faulty, " "], [faulty] * 3) == [1, 0, 0]
