"""A report's sections. It imports no library, so that the command line can use it without loading torch."""

from collections.abc import Mapping
from typing import Any

SECTIONS = ("findings", "impression")
IMPRESSION_HEADING = "\n\nIMPRESSION: "
SECTION_CHOICES = ("both", *SECTIONS)  # what a caller can ask a model to write
UNREAD_CONTEXT = {
    "indication": "this model does not read the indication",
    "prior": "this model does not read a prior study",
}


def join_sections(findings: str | None, impression: str | None) -> str:
    """The whole report, as rewards and label metrics read it.

    A space joins the sections. Findings without a final stop get a blank line instead, or their last negation would
    reach into the impression.
    """
    if not (findings and impression):
        return findings or impression or ""
    return findings + (" " if findings.endswith((".", "!", "?")) else "\n\n") + impression


def report_text(report: Mapping[str, Any]) -> str:
    return join_sections(report["findings"], report["impression"])


class SectionDecoder:
    """A tokenizer's `decode`, but where that would drop [SEP] and run the sections together, a heading parts them."""

    def __init__(self, tokenizer: Any, sep_token_id: int) -> None:
        self.tokenizer, self.sep_token_id = tokenizer, sep_token_id

    @classmethod
    def of(cls, tokenizer: Any, sep_token_id: int) -> "SectionDecoder":
        return tokenizer if isinstance(tokenizer, cls) else cls(tokenizer, sep_token_id)

    def decode(self, token_ids: Any, skip_special_tokens: bool = False, **options: Any) -> Any:
        ids: Any = token_ids.tolist() if hasattr(token_ids, "tolist") else token_ids
        ids = [ids] if isinstance(ids, int) else list(ids)
        if ids and getattr(ids[0], "ndim", isinstance(ids[0], list | tuple)):  # a batch
            return [self.decode(row, skip_special_tokens, **options) for row in ids]
        if not skip_special_tokens or self.sep_token_id not in ids:
            return self.tokenizer.decode(ids, skip_special_tokens=skip_special_tokens, **options)
        cut = ids.index(self.sep_token_id)
        parts = (
            self.tokenizer.decode(part, skip_special_tokens=True, **options) for part in (ids[:cut], ids[cut + 1 :])
        )
        return IMPRESSION_HEADING.join(parts)
