"""Which language a text is plainly in, by its commonest words."""

from collections import Counter

import regex

SAMPLE = 3000  # characters
LEAST_WORDS = 3
LEAD = 3  # times as many of its words as of an expected language's

NAMES = {
    "it": "Italian",
    "es": "Spanish",
    "eu": "Basque",
    "en": "English",
    "fr": "French",
    "de": "German",
    "pt": "Portuguese",
}
# Only words that the other languages and clinical shorthand do not use.
_WORDS = {
    "it": """il di che è per non gli della delle dei degli dell all alla agli nel nella nei sono ed anni paziente esami
        esame valori risultato riferimento senza dopo più viene emoglobina globuli piastrine glicemia potassio""",
    "es": """el los las y fue fueron sin años muestra presenta tras pero hay análisis analítica valores referencia
        prueba unidades plaquetas leucocitos glucosa potasio sangre orina había normales ingreso""",
    "eu": """eta ez zen dira zuen ditu dago gabe urteko bat ere baina zaio zituen dela egin normala analitika
        plaketak leukozitoak glukosa kreatinina odol miaketa ondoren""",
    "en": "the and of with was were is are to for showed patient his her blood count level white range",
    "fr": "les des est avec une pour dans sont était été aux sur chez ans taux sang",
    "de": "der und mit ist von bei eine wurde nicht im zeigte sich jahre",
    "pt": "com não uma foi ao em os anos exames apresentava doente",
}
_LANGUAGE_OF = {word: language for language, words in _WORDS.items() for word in words.split()}
_WORD = regex.compile(r"[\p{L}\p{M}]{1,12}+")


def other_language(text: str, expected: list[str]) -> str | None:
    """The text's language, if it is plainly none of those expected. Repeats of a word count once."""
    words = _LANGUAGE_OF.keys() & set(_WORD.findall(text[:SAMPLE].lower()))
    counts = Counter(_LANGUAGE_OF[word] for word in sorted(words))
    own = max((counts[language] for language in expected), default=0)
    return next((found for found, count in counts.most_common(1) if count >= max(LEAST_WORDS, LEAD * own)), None)
