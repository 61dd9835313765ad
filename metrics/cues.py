"""The words that deny, doubt and join findings, as regular expressions in the manner of the lexicon's."""

from enum import Enum, auto


class Cue(Enum):
    """What a word or a phrase does to the findings near it."""

    NEUTRAL = auto()  # it looks like another cue and does nothing, as "no change in"
    # These govern the findings after them.
    NO = auto()
    NOT = auto()
    WITHOUT = auto()
    RESOLUTION_OF = auto()
    REMOVAL_OF = auto()
    MAYBE = auto()
    ASKED = auto()  # a question, a condition or a past illness, and nothing that was seen
    # These govern the findings before them.
    IS_ABSENT = auto()
    IS_REMOVED = auto()
    IS_POSSIBLE = auto()
    # These stand inside a phrase.
    OR = auto()
    VERB = auto()
    SUGGESTS = auto()  # from a sign to its cause, with doubt
    MEANS = auto()  # the same, without
    ONE = auto()  # the last finding again, as in "a small one"
    # These begin a new phrase.
    COMMA = auto()
    AND = auto()
    ASIDE = auto()
    STOP = auto()


# An adverb ends in "ly", but not in the "aly" of cardiomegaly.
_ADVERB = r"(?:(?:\w+[^a ]ly|now|also|since|all|both|still|again|yet) ){0,2}"
_SEEN = (
    r"(?:seen|identified|identifiable|present|visuali[sz]ed|visible|evident|appreciated|appreciable|(?:re)?demonstrated"
    r"|noted|apparent|detected|detectable|observed|found|discerni?ble|discerned|perceptible|shown|confirmed|suspected"
    r"|in place|in situ|there)"
)
_EARLIER = (
    r"(?:previously|before|earlier|yesterday|then|in the past|(?:\w+ ){1,3}ago"
    r"|(?:on|in|at) (?:the |that |a |an )?(?:most )?"
    r"(?:(?:\w+ ){1,2}(?:of|from|dated) )?"
    r"(?:priors?|previous|earlier|preceding|comparison|old|older|last|recent|initial|outside|admission|yesterday|time"
    r"|_+|xxxx(?! study| exam)|\d+|january|february|march|april|may|june|july|august|september|october|november"
    r"|december))"
)
_PARTLY = (
    r"(?:partial\w*|partly|near\w*|almost|all but|incomplete\w*|largely|mostly|some|somewhat|slight\w*|little|minimal"
    r"|continu\w+|further|gradual|slow|progressive|significant|substantial|considerable|marked|not|no|without)"
)
_GONE = r"(?:resolved|cleared|disappeared|gone|vanished|re ?expanded|resected|excised|evacuated)"
_TAKEN_OUT = r"(?:removed|discontinued|explanted|taken out|(?:withdrawn|pulled|out)(?= ?(?:$|[,;]|and |in the interv)))"
_GOING = r"(?:resolution|clearing|clearance|disappearance)"
_RULED_OUT = r"(?:excluded|ruled out|discounted|dismissed)"
_CANNOT = r"(?:cannot|can not|can t|not|(?:difficult|hard|impossible|not possible|unable) to)"
_AFTER_A_VERB = (
    r"and|or|with|without|but|since|in|on|at|after|following|from|over|by|as|when|while|compared|leaving|there|the|now"
    r"|today|\w+[^a ]ly"
)
_PHRASE_END = r"(?= ?(?:$|[,;]))"

# In the order in which they are tried. A cue may have several entries.
CUES = [
    (
        Cue.IS_POSSIBLE,
        rf"{_CANNOT} {_ADVERB}(?:be |been )?{_ADVERB}{_RULED_OUT}"
        rf"|(?:difficult|hard|impossible) to {_ADVERB}(?:exclude|rule out)(?= ?(?:$|[,;]|in |on |at |given ))"
        rf"|(?:(?:is|are|was|were|seems?|remains?) {_ADVERB}(?:less |more |most )?)"
        r"(?:possible|probable|suspected|questioned|questionable|suggested|favou?red|considered|equivocal|uncertain"
        rf"|likely(?: present)?{_PHRASE_END}|(?:an? |another )?(?:\w+ )?(?:possibilit\w+|considerations?|concern)"
        r"|in the differential)"
        rf"|(?:suspected|possible|probable|likely|questioned|favou?red)(?= ?(?:$|[;]|in |on |at ))"
        r"|(?:may|might|could|should|must|would"
        rf"|can) {_ADVERB}(?:(?:have to |need to )?be {_ADVERB}(?:present|considered|\w+ing|obscured"
        rf"|hidden|{_RULED_OUT})|(?:co)?exist|contribute|have (?:\w+ ){{1,3}}appearance|appear similar\w*"
        rf"|have {_GONE})|\?$",
    ),
    (
        Cue.NEUTRAL,
        # The finding is still there.
        r"(?:no|not|without|neither) (?:\w+ ){0,3}(?:changed?|changes(?= (?:in|to|from|since)\b)|improve(?:d|ment))"
        r"(?! (?:, (?:\w+ ){1,6}){0,3}(?:, )?or\b(?! (?:worsen|progress|increase|decrease|improve)))"
        r"|(?:no|without) (?:\w+ ){0,3}(?:increase|decrease|reduction|worsening|progression|growth)(?= (?:in|of)\b)"
        rf"|{_PARTLY} (?:(?:\w+[^a ]ly|yet|been|complete|total|interval|significant) ){{0,2}}(?:{_GONE}|{_GOING}"
        r"|removed)"
        r"|(?:(?<!due )(?<!subsequent )to|until|for|ensure|document|confirm|assess|verify) (?:complete |radiographic "
        rf"|its )?{_GOING}"
        r"|(?:should|can|could|may|must|to) be (?:removed|withdrawn)"
        r"|(?:recommend|suggest|consider|before|prior to) removal"
        rf"|(?:not (?:been |appear to be )?{_ADVERB}{_SEEN}|absent) {_EARLIER}|previously (?:absent|not {_SEEN})"
        rf"|not {_ADVERB}{_SEEN} (?:on|in) the (?:lateral|frontal|other)"
        r"|not (?:\w+[^a ]ly )?(?:only|just|well|previously|as|enlarged|widened|dilated|displaced|engorged|calcified"
        r"|new)"
        rf"|not (?:fully|completely|entirely|adequately|optimally) {_SEEN}"
        r"|neither(?= (?:\w+ ){2,10}(?:changed|resolved|improved))"
        r"|no (?:doubt|larger|smaller|bigger|worse|better|different|more than|less than)"
        r"|(?:no|without) (?:\w+ ){0,2}complications?(?= (?:of|from|related)\b)"
        # Nothing in the chest is denied.
        r"|(?:no|without|(?:in the )?absence of|lack of) (?:\w+ )?(?:priors?|previous|old|older|earlier|comparisons?"
        r"|history)"
        r"(?: (?:chest )?(?:stud\w+|films?|exam\w*|imag\w+|radiographs?|x rays?|available|provided|given|for)"
        rf"|{_PHRASE_END})"
        r"|(?:to|(?:that|which) (?:would|could|might|may)) (?:suggest|indicate|represent)|e g|i e",
    ),
    (
        Cue.RESOLUTION_OF,
        rf"(?:{_GOING}|resection|evacuation) of|(?<!has )(?<!have )(?<!now )(?<!is )(?<!are )(?<!since )"
        rf"resolved(?= (?!(?:{_AFTER_A_VERB})\b)\w)",
    ),
    (Cue.RESOLUTION_OF, r"(?:(?<=resolved , )|(?<=resolved and ))(?:as|so) ha(?:s|ve)"),
    (Cue.REMOVAL_OF, r"(?:(?<=removed , )|(?<=removed and )|(?<=removed ))(?:(?:as|so) ha(?:s|ve)|along with)"),
    (Cue.REMOVAL_OF, r"(?:removal|discontinuation|explantation) of|removed(?= (?:the|left|right)\b)"),
    (
        Cue.IS_REMOVED,
        rf"(?:(?:has|have|had|is|are|was|were) {_ADVERB}(?:been )?{_ADVERB})?{_TAKEN_OUT}"
        r"(?! and (?:then )?(?:reinserted|replaced))|removal",
    ),
    (
        Cue.IS_ABSENT,
        rf"(?:not|no longer|cannot|can t) {_ADVERB}(?:be |been |appear to be )?{_ADVERB}{_SEEN}"
        rf"|(?:may|might) not be {_SEEN}|(?:may|might|can|could) be (?:missed|occult)"
        r"|(?:is|was|represents) (?:due to )?(?:an? )?(?:skin ?fold|nipple shadow|art[ie]fact\w*)"
        r"|(?:has|have|did|does) not (?:recur\w*|reaccumulated?|developed?|persist)"
        rf"|{_GONE}|{_GOING}|(?:completely|fully) drained|(?<!to be ){_RULED_OUT}|unlikely(?! to)"
        rf"|not likely{_PHRASE_END}"
        rf"|(?:(?<=is )|(?<=are )|(?<=now ))absent|(?:absent|none|negative|no|nil|free|(?:is|are) not){_PHRASE_END}"
        r"|:(?= (?:there (?:is|are) )?(?:no|none|nil|absent|negative)\b(?! (?:\w+ ){0,2}change))",
    ),
    (
        Cue.MAYBE,
        rf"{_CANNOT} {_ADVERB}(?:exclude|rule out)|may|might|could|possibl[ey]|possibility|perhaps|question\w*|query"
        r"|suspect\w*|suspicion|equivocal|probabl[ey]|likely|differential|presum\w+|favou?r\w*|borderline(?= cardiom)"
        r"|correlat\w+ (?:\w+ ){0,3}(?:for|to exclude|to rule out|(?:signs|symptoms) of)|consider"
        r"|(?:unclear|uncertain) (?:whether|if)(?: there (?:is|are))?|\+ / ,",
    ),
    (
        Cue.SUGGESTS,
        r"(?:concerning|concern|worrisome|suspicious) for|suggest(?:s|ing|ive|ion)?",
    ),
    (Cue.MEANS, r"(?:consistent|compatible|keeping) with"),
    (Cue.WITHOUT, r"without|w / o|(?:in the )?absence of|lack(?:s|ing)?|rather than|instead of|as opposed to"),
    (Cue.NOT, r"not|never|(?:do|does|did|is|are)n t"),
    (
        Cue.NO,
        r"no|neither|den(?:ies|ied)|nothing|none of|nil|absent|(?:free|clear|devoid) of|neg(?:ative)? for|unlikely to"
        r"|cannot (?:see|identify|detect|find|confirm)|fail\w+ to (?:show|demonstrate|reveal)"
        r"|mimic\w*|simulat\w+|mistaken for|argues? against|clear(?= air ?space)",
    ),
    (
        Cue.ASKED,
        r"(?:evaluat\w+|eval|assess\w*|(?:in)?sensitiv\w+|screen\w*|monitor\w*|look|check) (?:\w+ )?for"
        r"|(?:evaluation|assessment|detection|exclusion) of(?! the)|(?:for|in) (?:detecting|identifying|excluding)"
        r"|rule out|r / o|to (?:exclude|detect)|(?<!with )(?<! s )(?:history|hx) of|h / o"
        r"|(?<=post )treatment (?:for|of)|risk (?:of|for)"
        r"|(?<!little )(?<!minimal )if(?! any)(?: there (?:is|are))?|(?:indications?|history|reason for \w+) :",
    ),
    (Cue.OR, r"versus|vs|and (?:/ )?or|n?or|/"),
    (
        Cue.ONE,
        r"(?:small|tiny|large|new|moderate|trace|subtle|left|right) ones?|(?<=but )(?:persists|recurred)"
        r"|(?<=there is )one(?= ?(?:$|now|today|on ))"
        r"|(?:the (?:left|right|other)|another"
        r"|one)(?= (?:persists|(?:is|remains|has)\b(?! clear| normal| unremark| well| not)))"
        r"|(?:(?<=, )|(?<=but ))(?:small|moderate|large|trace|present) on the (?:left|right)",
    ),
    (
        Cue.STOP,
        r"but|however|although|though|(?<!not )yet|whereas|while|except|aside from|apart from|other than|besides|only"
        r"|otherwise|positive for|there (?:is|are|was|were|has|have|remains?|appears?|persists?)|[:;]",
    ),
    (
        Cue.ASIDE,
        r"(?<!associated )with|which|after|following|despite|in spite of|status post|s / p|post|because"
        r"|since(?= the \w+ (?:tube|drain))"
        r"|leaving|revealing|in the setting of",
    ),
    (Cue.AND, r"(?:, )?(?:and|as well as|plus)"),
    (Cue.COMMA, r","),
    (
        Cue.VERB,
        r"is|are|was|were|has|have|remains?|persists?|appears?|seems?|represents?|reflects?|indicates?|continues?"
        r"|shows?|reveals?|demonstrates?|ends|terminates|projects|overlies|lies|measures|obscures?|implies|causes"
        r"|produces|limits(?! of)",
    ),
]

# Words that seldom describe what is denied: with one, a phrase states its finding though a denial came before it.
ASSERTING = (
    r"(?:small|tiny|trace|(?:mild|moderate|severe|marked|slight|minimal)(?:ly)?|extensive|massive|some)(?! (?:or|to) l)"
    r"|streaky|bibasilar|bibasal|known"
)
# The same, but these end "resolution of" and "removal of" too.
CHANGING = (
    r"stable|unchanged|persist\w+|remain\w*|continu\w+|ongoing|again|still|improv\w+|decreas\w+|increase (?:in|of)"
    r"|(?:development|placement|insertion|appearance|onset|reaccumulation|recurrence|progression|worsening) (?:of|in)"
    r"|developed|placed|inserted|in place|in situ"
)
NEW = r"new|newly|residual|increas\w+|worse\w*|developing|now|\w+(?:tion|ment|ence|ance|ing) of"
# These tell only outside a list with "or": "no pneumothorax, left effusion".
PARTICULAR = (
    r"an?|the|this|these|left|right|bilateral|both|basal|basilar|bases?|lobes?|lingula\w*|retrocardiac|patchy|old"
    r"|healed|chronic|diffuse|multiple|dense|linear|subsegmental|enlarged|widened|cardiomegaly|\d+|[cm]m"
)
# What may stand between an article and its finding.
MODIFIER = (
    r"\w+(?:al|ic|ar|ary|ed|ly|ous|ile|ive|ior)|\d+|[cm]m|x+|left|right|upper|lower|middle|mid|lobe|lung|base|chest|rib"
    r"|small|large|mild|moderate|tiny|trace|acute|known|old|new|seen|ij|ng|et|dense|patchy|definite"
)
# All that may stand before a cue whose subject came earlier: "an effusion, which has now resolved".
FILLER = (
    r"it|this|these|they|that|both|all|has|have|had|is|are|was|were|been|now|since|interval|complete|total|subsequent"
    r"|\w+[^a ]ly|appears?|seems?|to|shows?|can|in|the|interim|also|felt|thought|considered|be"
)
