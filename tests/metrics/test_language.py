import pytest

from cxrmate.metrics import load_metric
from cxrmate.metrics.language import is_english

FOREIGN = [
    "Frattura costale sinistra.",
    "Nodulo polmonare basale.",
    "Derrame pleural derecho.",
    "Kein Erguss. Herz normal groß.",
    "Pas de foyer. Cœur de taille normale.",
    "左侧胸腔积液。",
    "Лёгкие без очаговых теней.",
    "Mapafu yote mawili yanaonekana safi kabisa, moyo una ukubwa wa kawaida, hakuna maji kwenye kifua, mifupa iko sawa"
    " na hakuna dalili za ugonjwa mpya.",
]


@pytest.mark.parametrize("text", ["Cardiomegaly.", "No pneumothorax.", "Nodule en face.", "Normal.", "CHF", ""])
def test_terse_english_is_english(text):
    assert is_english(text)


@pytest.mark.parametrize("text", FOREIGN)
@pytest.mark.parametrize("name", ["findings-f1", "abnormal-f1", "no-contradiction", "no-invented-comparison"])
def test_an_english_only_metric_judges_the_references_alone(name, text):
    metric = load_metric(name)
    for use in (metric.rewards, metric.score):
        with pytest.raises(ValueError, match=f"{name} reads English only"):
            use(["No effusion."], [text])
    assert len(metric.rewards([text], ["No effusion."])) == 1


def test_english_references_do_not_hide_foreign_ones(reports):
    with pytest.raises(ValueError, match="English only"):
        load_metric("findings-f1").score(reports + FOREIGN, reports + FOREIGN)


def test_rouge_refuses_a_script_that_it_would_drop():
    assert load_metric("rouge-l").score(FOREIGN[:1], FOREIGN[:1]) == 1
    with pytest.raises(ValueError, match="letters a to z"):
        load_metric("rouge-l").rewards(["5 毫米结节"], ["5 厘米肿块"])


@pytest.mark.parametrize("name", ["chrf", "no-loop"])
def test_some_metrics_read_any_language(name):
    assert load_metric(name).rewards(FOREIGN, FOREIGN) == pytest.approx([1] * len(FOREIGN))
