"""What a report says of each finding: that it is there, that it is not, or nothing."""

from collections.abc import Collection, Sequence

from cxrmate.data.labels import label_states
from cxrmate.metrics.labeller import LABELS, Status, label_report
from cxrmate.metrics.language import is_foreign

STATED, DENIED, NOT_MENTIONED = "stated", "denied", "not mentioned"
NO_FINDING = "No Finding"
READ_FINDINGS = tuple(label for label in LABELS if label != NO_FINDING)


def labeller_name(finding: str) -> str | None:
    """The labeller's name for one of a model's findings. None if the labeller does not read it."""
    is_it = label_states({finding: True}, READ_FINDINGS)
    return READ_FINDINGS[is_it.index(True)] if True in is_it else None


def mentions(text: str, findings: Sequence[str] = READ_FINDINGS, traced: Collection[str] = ()) -> dict[str, str | None]:
    """STATED (as present or possible), DENIED or NOT_MENTIONED for each of `findings`.

    Where the labeller cannot read a finding, it is stated if it is among `traced`, those that a sentence was traced
    to. Otherwise it is None if the text may deny it: one in another language, or one that has the finding's name.
    """
    is_english, statuses = not is_foreign(text), label_report(text)

    def mention(finding: str) -> str | None:
        name = labeller_name(finding)
        if is_english and name in statuses:
            return DENIED if statuses[name] is Status.NEGATIVE else STATED
        if finding in traced:
            return STATED
        is_named = name is None and all(word in text.casefold() for word in finding.casefold().split())
        return NOT_MENTIONED if is_english and not is_named else None

    return {finding: mention(finding) for finding in findings}
