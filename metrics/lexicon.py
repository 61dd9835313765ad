"""The words that the rule-based labeller knows, as regular expressions over lower-cased English.

Every pattern is matched from the start of a word to the end of a word.
"""

OTHER = "Other"  # an abnormality outside the 14 labels: it only rules out No Finding

FINDINGS = {
    "Enlarged Cardiomediastinum": r"mediastinal (?:widening|enlargement|prominence|fullness)",
    "Cardiomegaly": r"cardiomegaly|(?:cardiac|ventricular|atrial|chamber) (?:enlargement|dilat\w+)",
    "Lung Lesion": (
        r"nodul(?:es?|arity)|nodular (?:like )?(?:opacit|densit)\w+|mass(?:es|like)?|tumou?rs?|neoplas\w+"
        r"|carcinomas?|lung cancer|cavitation"
        r"|(?:cavitary|cavitating|lung|pulmonary|spiculated|coin) lesions?|(?:lung|pulmonary) metasta\w+"
    ),
    "Lung Opacity": (
        r"opaci\w+|infiltrat\w+|air ?space (?:disease|process|shadowing)|scar(?:s|ring)?|shadowing|haziness"
        r"|(?:increased|coarse\w*|diffuse|chronic) (?:\w+ ){0,3}interstitial (?:\w+ )?markings?"
        r"|interstitial (?:pattern|lung disease|disease|abnormalit\w+)|reticulations?|ground glass"
        r"|(?:reticular|reticulonodular) (?:markings|pattern|changes?)"
    ),
    "Edema": (
        r"o?edema|(?:heart|cardiac|congestive|ventricular) failure|chf|(?:fluid|volume) overload"
        r"|(?:vascular|pulmonary|venous) congestion|vascular prominence"
    ),
    "Consolidation": r"consolidat\w+",
    "Pneumonia": r"(?:broncho)?pneumonias?|pneumonic|infections?|infectious",
    "Atelectasis": r"atelecta\w+|collapsed?",
    "Pneumothorax": r"(?:hydro|ha?emo)?pneumothora\w+|ptx|pleural air",
    "Pleural Effusion": r"effusions?|pleural fluid|(?:hydro|ha?emo)thorax|empyema",
    "Pleural Other": (
        r"(?:pleural|pleuroparenchymal) (?:parenchymal |peripheral )?(?:thickening|scar\w*|plaques?|calcifications?)"
        r"|fibrosis|fibrothorax"
    ),
    "Fracture": r"fractur\w+",
    "Support Devices": (
        r"catheters?|picc|tubes?|pacemakers?|pacers?|a?icd|defibrillators?|ett|ngt|cvc|drains?"
        r"|(?:assist|support|pacing|cardiac) devices?|generators?|(?:neuro)?stimulators?|tubing|gastrostomy|dobb?hoff"
        r"|(?:central|venous|arterial|jugular|subclavian|ij|dialysis|hickman|support) lines?"
        r"|(?:medi)?port|port ?a ?cath|(?:pacing|epicardial) (?:leads?|wires?)|balloon pump"
        r"|valve (?:replacement|prosthesis)|(?:prosthetic|artificial) (?:\w+ )?valves?|swan ganz|tracheostomy"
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
    r"(?:pericardial|joint) effusions?|(?:soft tissue|subcutaneous|wall) o?edema"
    r"|(?:soft tissue|breast|thyroid|neck) (?:mass(?:es)?|nodules?)|vertebral (?:body )?collapse"
)
NOT_FINDINGS = r"mass effect|side port|fractured? (?:\w+ ){0,3}wires?|wire fractures?"

_SEEN = r"(?:seen|identified|present|visuali[sz]ed|visible|evident|appreciated|demonstrated|noted|apparent|detected)"
_PARTLY = r"(?:partial\w*|near\w*|almost|incomplete\w*|largely|mostly|not)"
# "Large" is often part of what is denied, as in "no consolidation, large effusion", unless it comes with a side.
_DEGREE = r"small|tiny|trace|(?:mild|moderate|severe|marked|slight)\w*|minimal|extensive|large (?:left|right|bilateral)"

# The cues, in the order in which they are tried. `*_after` cues follow the findings that they govern.
CUES = {
    # These look like negations and state that the finding is still there.
    "unchanged": (
        r"(?:no|not|without) (?:\w+ ){0,3}(?:changed?|changes(?= (?:in|to|from|since)\b)|improve(?:d|ment))"
        r"(?! (?:, .*)?\bn?or\b)"
        r"|(?:no|without) (?:\w+ ){0,2}(?:increase|decrease|worsening|progression)(?= (?:in|of)\b)"
        r"|" + _PARTLY + r" (?:\w+ )?(?:resolved|resolution|cleared|removed)"
        r"|not (?:\w+ )?" + _SEEN + r" (?:previously|before|(?:on|in) (?:the )?(?:prior|previous|lateral|frontal))"
        r"|not (?:\w+ly )?(?:only|well|previously|as|enlarged|widened|dilated|displaced|engorged|calcified)"
    ),
    "hedge_after": (
        r"(?:cannot|can not|can t|not|difficult to) (?:be |been )?(?:\w+ly )?(?:be )?(?:excluded|ruled out)"
        r"|(?:is|are) (?:also )?(?:possible|suspected|questioned|likely$)|may (?:also )?be present"
    ),
    "either": r"versus|vs|or",
    "negation_after": (
        r"(?:(?:, )?which (?:is|are) )?(?:not|no longer|may not be) (?:\w+ly )?" + _SEEN + r"|"
        r"(?:(?:, )?which )?(?:has|have|is|are|was|were) (?:(?!" + _PARTLY + r" )\w+ ){0,2}"
        r"(?:resolved|cleared|removed|absent|excluded|ruled out|discontinued|withdrawn$|unlikely)"
        r"|(?:, )?(?:now )?(?:resolved|cleared|removed|removal|absent|none|negative|no)(?= ?(?:$|,))"
        r"|:(?= (?:there (?:is|are) )?(?:no|none|nil|absent|negative)\b(?! (?:\w+ ){0,2}change))"
    ),
    "hedge": (
        r"(?:cannot|can not|can t|not|difficult to) (?:\w+ly )?(?:exclude|rule out)|may|might|could|possibl[ey]"
        r"|question\w*|suspect\w*|suspicio\w+|concerning|worrisome|equivocal|probabl[ey]|differential|presum\w+"
    ),
    "negation": (
        r"no|not|without|neither|nor|(?:free|clear|absence|resolution|removal|clearing) of|negative for|resolved"
        r"|absent|rather than|nil|clear(?= air ?space)"
    ),
    # What follows is a question or a past illness, not something seen.
    "unseen": (
        r"(?:evaluat\w+|assess\w*|sensitiv\w+|insensitive|correlat\w+) (?:\w+ )?(?:for|of)|rule out|to exclude"
        r"|(?<!with )(?<! s )history of|if(?: there (?:is|are))?|r o|(?:indications?|history|reason for \w+) :"
    ),
    "stop": (
        r"but|however|although|though|whereas|while|except|aside from|apart from|other than|otherwise|which"
        r"|there (?:is|are|has|have|remains?)|and the|(?<!consistent )(?<!compatible )(?<!keeping )with"
        r"|after|following|despite|status post|persists?|:|, (?:this|these|it|findings)"
        r"|(?:and|,)(?= (?:an? )?(?:stable|unchanged|persistent|new|increas\w+|heart|lungs)\b(?!.*\bn?or\b))"
        r"|,(?= (?:and )?(?:an? )?(?:the|" + _DEGREE + r")\b(?!.*\bn?or\b))"
        r"|and(?= (?:an? )?(?:" + _DEGREE + r") .*\b(?:persists?|remains?|unchanged|stable)\b)"
    ),
}

# A size is stated by a subject and an adjective, with only linking words between them.
SUBJECTS = {
    "Cardiomegaly": (
        r"heart(?! failure| border)|cardiac(?= (?:silhouette|size|contour|shadow|outline|and))|cardiothoracic ratio"
    ),
    "Enlarged Cardiomediastinum": (
        r"(?:cardio ?)?mediastin(?:um|al(?= (?:silhouette|contour|shadow|outline|width|size|and)|$| ,))"
    ),
}
SIZES = {
    "borderline": (
        r"borderline|normal (?:or|to) (?:\w+ly )?enlarged|(?:may|might|could) be (?:\w+ly )?enlarged"
        # As CheXbert mostly does: "upper limits of normal" is borderline, and "at the upper limits" is normal.
        r"|(?<!at )(?<!the )(?<!within )upper limits? (?:of )?normal"
    ),
    "normal": r"normal|unremarkable|non ?enlarged|(?:not|no longer) (?:\w+ly |appear )?(?:enlarged|widened|increased)",
    "enlarged": r"enlarge\w+|large|big|widen\w+|wide|prominen\w+|dilated|increased",
}
STABLE = r"stable|unchanged|similar"
_NOUNS = r"size[ds]?|silhouettes?|contours?|shadows?|outlines?|width|heart|cardiac|(?:cardio)?mediastin\w+|hilar"
LINKS_BEFORE = rf"of|the|in|appearance|appearing|upper|superior|\w+ly|and(?= (?:{STABLE}))|(?:{_NOUNS})(?: and)?"
LINKS_AFTER = (
    r"is|are|was|has|does|been|be|to|of|the|in|at|and|but|for|near|within|remains?|appears?|appearance|seems?|continues?"
    rf"|again|still|now|also|somewhat|\w+ly|mild|moderate|severe|upper|top|limits?|:|xxxx|_+|{_NOUNS}"
)
