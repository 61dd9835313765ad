"""Standard English wording for what chest X-ray reports usually say. Patterns are searched in lower case."""

BASES = r"\bbase|basil|basal|lower l"

# Findings that the labeller does not know, and how to spot them.
INCIDENTAL = {
    "Low Volumes": r"low (lung )?volume|volumes? (\w+ ){0,2}low|hypo(inflat|expan)|(diminished|decreased) lung vol",
    "Hyperinflation": r"hyper(inflat|expan|aer|lucen)|(?<!subcutaneous )emphysem|copd|flatten",
    "Scarring": r"\bscar",
    "Interstitial Markings": r"interstiti",
    "Granuloma": r"granulom|calcified (\w+ ){0,3}(nod|lymph)",
    "Raised Diaphragm": r"elevat.*diaphragm|diaphragm.*elevat|eventrat",
    "Hiatal Hernia": r"hiat\w+ hernia",
    "Tortuous Aorta": r"tortuo|ectatic|ectasia|unfold",
    "Calcified Aorta": r"atheroscl|aort.*calcif|calcif.* aort",
    "Sternotomy": r"sternotom|cabg|bypass",
    "Scoliosis": r"scolio|curvature",
    "Degeneration": r"degenerat|spondylo|osteophyt|djd|arthrit",
}

# (findings, a pattern in the sentences that state them, a sentence for the findings, one for the impression)
# Rows are tried in order, and each finding is said once. Sides and sizes are left out: a small model guesses them.
OPENING = [
    (["Cardiomegaly"], r"borderline|upper|top norm", "There is borderline cardiomegaly.", "Borderline cardiomegaly."),
    (["Cardiomegaly"], r"mild|slight|minimal", "The heart is mildly enlarged.", "Mild cardiomegaly."),
    (["Cardiomegaly"], "", "The heart is enlarged.", "Cardiomegaly."),
    (["Low Volumes"], "", "The lung volumes are low.", "Low lung volumes."),
    (["Hyperinflation"], "", "The lungs are hyperinflated.", "Hyperinflated lungs."),
    (
        ["Lung Opacity", "Atelectasis", "Pneumonia"],
        "",
        "There is patchy airspace opacity, which may represent atelectasis or pneumonia.",
        "Airspace opacity, which may be atelectasis or pneumonia.",
    ),
    (
        ["Lung Opacity", "Atelectasis"],
        BASES,
        "There is streaky basilar opacity, which may represent atelectasis.",
        "Basilar opacity, probably atelectasis.",
    ),
    (
        ["Lung Opacity", "Atelectasis"],
        "",
        "There is streaky opacity, which may represent atelectasis.",
        "Streaky opacity, probably atelectasis.",
    ),
    (
        ["Lung Opacity", "Pneumonia"],
        "",
        "There is patchy airspace opacity, concerning for pneumonia.",
        "Airspace opacity, concerning for pneumonia.",
    ),
    (["Lung Opacity", "Scarring"], "", "There is linear opacity in the lungs, suggestive of scarring.", "Scarring."),
    (["Lung Opacity", "Interstitial Markings"], "", "There are interstitial opacities.", "Interstitial opacities."),
    (["Lung Opacity"], BASES, "There is patchy basilar opacity.", "Basilar opacity."),
    (["Lung Opacity"], "", "There is patchy opacity in the lungs.", "Patchy pulmonary opacity."),
    (["Atelectasis"], BASES, "There is basilar atelectasis.", "Basilar atelectasis."),
    (["Atelectasis"], "", "There is subsegmental atelectasis.", "Atelectasis."),
    (["Consolidation"], "", "There is an area of consolidation.", "Consolidation."),
    (["Pneumonia"], "", "The appearance is concerning for pneumonia.", "Possible pneumonia."),
    (["Scarring"], "", "There may also be scarring.", ""),
    (["Interstitial Markings"], "", "The interstitium is prominent.", ""),
    (["Edema"], r"edema", "There are signs of pulmonary edema.", "Pulmonary edema."),
    (["Edema"], "", "There is pulmonary vascular congestion.", "Vascular congestion."),
    (["Lung Lesion"], "", "A pulmonary nodule or mass may be present.", "Possible pulmonary nodule or mass."),
    (["Pleural Effusion"], r"bilateral", "There are bilateral pleural effusions.", "Bilateral pleural effusions."),
    (["Pleural Effusion"], "", "A pleural effusion is present.", "Pleural effusion."),
    (["Pleural Other"], "", "There is pleural thickening.", "Pleural thickening."),
    (["Pneumothorax"], "", "A pneumothorax is present.", "Pneumothorax."),
    (["Fracture"], r"\bribs?\b", "There is a rib fracture of uncertain age.", "Rib fracture."),
    (["Fracture"], "", "There is a fracture of uncertain age.", "Fracture."),
    (["Support Devices"], r"pace|icd|defibrill", "A cardiac pacemaker is in place.", ""),
    (["Support Devices"], "", "A catheter or tube is in place.", ""),
]
# These follow the normal statements.
CLOSING = [
    (["Granuloma"], "", "There are calcified granulomas.", ""),
    (["Raised Diaphragm"], "", "One hemidiaphragm is elevated.", ""),
    (["Hiatal Hernia"], "", "There is a hiatal hernia.", "Hiatal hernia."),
    (["Tortuous Aorta", "Calcified Aorta"], "", "The aorta is tortuous and calcified.", ""),
    (["Tortuous Aorta"], "", "The aorta is tortuous.", ""),
    (["Calcified Aorta"], "", "The aorta is calcified.", ""),
    (["Sternotomy"], "", "There are sternotomy wires.", ""),
    (["Scoliosis"], "", "There is curvature of the spine.", ""),
    (["Degeneration"], "", "There are degenerative changes of the spine.", ""),
]

NORMAL = r"\b(no|not|normal(ly)?|clear|unremarkable|intact|negative|free|without|midline)\b"
AIRSPACE = "Lung Opacity", "Atelectasis", "Consolidation", "Pneumonia"
SKELETON = r"\b(bon[ey]|osseous|skelet|spine)"
# (what a normal statement speaks of, the findings that contradict it, its standard form)
DENIALS = [
    (r"heart|cardiac|cardio ?mediast", ["Cardiomegaly"], "The heart size is normal."),
    (r"mediastin", ["Hiatal Hernia"], ""),
    (r"lungs?\b.*(clear|no acute)|clear.* lungs", [*AIRSPACE, "Edema", "Lung Lesion"], "The lungs are clear."),
    (r"air ?space|consolidat|infiltrat|opacit|pneumonia", AIRSPACE, ""),
    (r"inflated|expanded|volume", ["Low Volumes", "Hyperinflation"], ""),
    (r"vascula|edema", ["Edema"], ""),
    (r"nodul|mass", ["Lung Lesion", "Granuloma"], ""),
    (r"effusion|pleural (fluid|space)", ["Pleural Effusion"], "No pleural effusion."),
    (r"pleural space", ["Pleural Other", "Pneumothorax"], ""),
    (r"pneumothora", ["Pneumothorax"], "No pneumothorax."),
    (SKELETON, ["Fracture"], "No acute bony abnormality."),
    (rf"^(?!.*acute).*{SKELETON}", ["Scoliosis", "Degeneration", "Sternotomy"], ""),
    (r"^(normal|negative) chest", list(INCIDENTAL), ""),
]
