"""The findings that the rule-based labeller knows, as regular expressions over lower-cased English.

Every pattern is matched from the start of a word to the end of a word, in text with one space between words and marks.
"""

OTHER = "Other"  # an abnormality outside the 14 labels: it only rules out No Finding
DEVICES = "Support Devices"

FINDINGS = {
    "Enlarged Cardiomediastinum": r"mediastinal (?:widening|enlargement|prominence|fullness)",
    "Cardiomegaly": r"cardiomegaly|(?:cardiac|ventricular|atrial|chamber) (?:enlargement|dilat\w+)",
    "Lung Lesion": (
        r"nodul(?:es?|arity)|nodular (?:like )?(?:opacit|densit)\w+|mass(?:es|like)?|tumou?rs?|neoplas\w+"
        r"|nodular(?= (?:\w+ ){1,3}(?:opacit|densit))|fibronodular|carcinomas?|lung cancer|cavitation"
        r"|cavit(?:y|ies)(?= in the (?:right|left|lingula))"
        r"|(?:cavitary|cavitating|lung|pulmonary|spiculated|coin) lesions?|(?:lung|pulmonary) metasta\w+"
    ),
    "Lung Opacity": (
        r"opaci\w+|infiltrat\w+|air ?space (?:disease|process|shadowing)|scar(?:s|ring)?|shadowing|haziness"
        r"|(?:increased|coarse\w*|diffuse|chronic) (?:\w+ ){0,3}interstitial (?:\w+ )?markings?"
        r"|interstitial (?:pattern|lung disease|disease|abnormalit\w+|changes)|reticulations?|ground glass"
        r"|increas\w+ densit\w+"
        r"|(?:reticular|reticulonodular) (?:markings|pattern|changes?)"
    ),
    "Edema": (
        r"o?edema|(?:heart|cardiac|congestive|ventricular) failure|chf|(?:fluid|volume) overload"
        r"|(?:vascular|pulmonary|venous) congestion|vascular prominence|kerley"
    ),
    "Consolidation": r"consolidat\w+",
    "Pneumonia": r"(?:broncho)?pneumonias?|pneumonic|pna|infections?|infectious",
    "Atelectasis": r"atelecta\w+|collapsed?",
    "Pneumothorax": (
        r"(?:hydro|ha?emo)?pneumothora\w+|ptx|pleural (?:air|gas)|(?:air|gas) (?:with)?in the (?:\w+ )?pleural"
    ),
    "Pleural Effusion": (
        r"effusions?|pleural(?= (?:and|or) pericardial effusion)|(?:pleural|subpulmonic) fluid"
        r"|(?:hydro|ha?emo|chylo)thorax"
        r"|empyema|fluid (?:(?:is|has) \w+ |collection )?(?:with)?in (?:the|both) (?:\w+ )?pleural"
    ),
    "Pleural Other": (
        r"(?:pleural|pleuroparenchymal) (?:parenchymal |peripheral )?(?:thickening|scar\w*|plaques?|calcifications?)"
        r"|fibrosis|fibrothorax"
    ),
    "Fracture": r"fractur\w+|fx|broken(?= (?:\w+ ){0,2}(?:ribs?|clavicle))|(?<=rib is )broken|(?<=ribs are )broken",
    DEVICES: (
        r"catheters?|picc|tubes?|pacemakers?|pacers?|a?icd|defibrillators?|ett|ngt|cvc|drains?"
        r"|(?:assist|support|pacing|cardiac) devices?|generators?|(?:neuro)?stimulators?|tubing|gastrostomy|dobb?hoff"
        r"|(?:central|venous|arterial|jugular|subclavian|ij|dialysis|hickman|support) lines?"
        r"|(?:medi)?port|port ?a ?cath|(?:pacing|epicardial) (?:leads?|wires?)|balloon pump"
        r"|valve (?:replacement|prosthesis)|(?:prosthetic|artificial) (?:\w+ )?valves?|swan ganz|tracheostomy"
        r"|iabp|lvad|ogt|pigtail|cannulas?|(?:introducer|jugular|ij|vascular) sheath|(?:loop|cardiac) recorder"
        r"|(?:atrial|ventricular|sinus) leads?|lines?(?= (?:tip|ends|terminates|placement|and tubes))|intubated"
    ),
    OTHER: (
        r"degenerat\w+|granulom\w+|calcifi\w+|emphysem\w+|copd|hyper(?:inflat|expan|aerat)\w+|\w*scolio\w+|kypho\w+"
        r"|herni\w+|eventration|elevat\w+|blunt\w+|atheroscler\w+|osteopeni\w+|osteophyt\w+|deformit\w+"
        r"|densit\w+|prominen\w+|thickening|bull(?:ae?|ous|et)|hypertension|volume loss|metasta\w+|bronchiectasis"
        r"|bronch(?:iol)?itis|aspiration|pneumo(?:mediastinum|peritoneum)|contusions?|ha?em(?:orrhage|atoma)"
        r"|cuffing|cephalization|radiopaque|\w*adenopathy|tuberculosis|aneurysm\w*|free (?:\w+ )?air|pneumonitis"
        r"|tortu\w+|ecta(?:sia|tic)|lucenc\w+|\w*arthr(?:itis|itic|opathy|osis)|\w*curvature"
        r"|irregularit\w+|interstitial markings?|postoperative|foreign bod\w+|hypoventilat\w+|fibrotic"
        r"|prosthe\w+|implants?|sarcoid\w*|dislocat\w+|demineraliz\w+|osteoporo\w+|wedg\w+|sclero\w+|goit(?:er|re)"
        r"|pectus|flatten\w+|fullness|unfold\w+|redistribution|mastectomy|lobectomy|hyperlucen\w+"
        r"|lesions?|(?:enlarge\w+|dilated) (?:of the )?pulmonary arter\w+"
    ),
}

# Longer phrases in which a finding's word means something else. They are tried first.
ELSEWHERE = (
    r"(?:pericardial|joint|shoulder|knee) effusions?|(?:soft tissue|subcutaneous|wall|leg|peripheral) o?edema"
    r"|(?:soft tissue|breast|thyroid|neck) (?:mass(?:es)?|nodules?)|vertebral (?:body )?collapse"
    r"|collapsed? (?:of )?(?:\w+ ){0,3}vertebra\w*"
    r"|(?:granulomatous|old|prior|previous|remote|past|healed|treated|post)(?: \w+(?:ous|osis|al))?"
    r" (?:infections?|infectious|pneumonias?)(?! (?:is\b|persists|remains|has (?:worsen|improv|progress|not))\w*)"
)
NOT_FINDINGS = (
    r"mass effect|(?:body|muscle|bone) mass|side port|fractured? (?:of )?(?:\w+ ){0,3}wires?"
    r"|(?:(?<=wire )|(?<=wires are )|(?<=wire is )|(?<=lead ))fractur\w+|(?:tube|catheter|drain) tra(?:ct|ck)"
)
