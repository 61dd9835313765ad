"""What may come next in a report. One state machine binds both our decoder and transformers' own loop.

A section that was asked for has at least one word, [SEP] comes once, and no other marker is ever written.
"""

from collections.abc import Sequence
from enum import IntEnum

import torch
from torch import Tensor
from transformers import LogitsProcessor

from cxrmate.configuration_cxrmate import CXRMateConfig
from cxrmate.decoding.segments import Source

WORD, BLANK, SEP, NO_IMPRESSION, EOS, PAD, OTHER = KINDS = range(7)


class Phase(IntEnum):
    NEW_FINDINGS = 0
    FINDINGS = 1
    NEW_LONE_FINDINGS = 2
    LONE_FINDINGS = 3
    NEW_IMPRESSION = 4
    IMPRESSION = 5
    SKIPPING = 6
    SKIPPED = 7
    ENDED = 8


RULES = {
    Phase.NEW_FINDINGS: {WORD: Phase.FINDINGS, BLANK: Phase.NEW_FINDINGS},
    Phase.FINDINGS: {WORD: Phase.FINDINGS, BLANK: Phase.FINDINGS, SEP: Phase.NEW_IMPRESSION},
    Phase.NEW_LONE_FINDINGS: {WORD: Phase.LONE_FINDINGS, BLANK: Phase.NEW_LONE_FINDINGS},
    Phase.LONE_FINDINGS: {WORD: Phase.LONE_FINDINGS, BLANK: Phase.LONE_FINDINGS, SEP: Phase.SKIPPING},
    Phase.NEW_IMPRESSION: {WORD: Phase.IMPRESSION, BLANK: Phase.NEW_IMPRESSION},
    Phase.IMPRESSION: {WORD: Phase.IMPRESSION, BLANK: Phase.IMPRESSION, EOS: Phase.ENDED},
    Phase.SKIPPING: {NO_IMPRESSION: Phase.SKIPPED},
    Phase.SKIPPED: {EOS: Phase.ENDED},
    Phase.ENDED: {PAD: Phase.ENDED},
}


class Grammar:
    """The rules as tables indexed by phase and token."""

    def __init__(self, config: CXRMateConfig, device: torch.device, suppressed: Sequence[int] = ()) -> None:
        self.bos, self.sep, self.eos = config.bos_token_id, config.sep_token_id, config.eos_token_id
        self.kinds = dict.fromkeys([*range(config.num_special_tokens), *config.special_token_ids], OTHER)
        self.kinds |= dict.fromkeys(config.blank_token_ids, BLANK)
        self.kinds |= {self.sep: SEP, config.no_impression_token_id: NO_IMPRESSION, self.eos: EOS}
        self.kinds |= {config.pad_token_id: PAD}
        kind = torch.full((config.text_config.vocab_size,), WORD)
        kind[list(self.kinds)] = torch.tensor(list(self.kinds.values()))
        kind = kind.to(device)

        # With one choice left the model is not asked: the token scores 0, so that it costs a beam nothing.
        self.free = torch.tensor([[len(RULES[phase]) > 1] for phase in Phase], device=device)
        self.after = torch.tensor([[RULES[p].get(k, p) for k in KINDS] for p in Phase], device=device)[:, kind]
        self.allowed = torch.tensor([[k in RULES[p] for k in KINDS] for p in Phase], device=device)[:, kind]
        self.allowed[:, [token for token in suppressed if 0 <= token < len(kind)]] &= ~self.free
        sources = [Source.FINDINGS if phase < Phase.NEW_IMPRESSION else Source.IMPRESSION for phase in Phase]
        self.source = torch.tensor(sources, device=device)

    def phases(self, input_ids: Tensor, findings_only: Tensor) -> Tensor:
        """Where each sequence stands. `findings_only` has a flag for each."""
        phases = []
        for ids, lone in zip(input_ids.tolist(), findings_only.tolist(), strict=True):
            if self.sep in ids:
                start, phase = ids.index(self.sep), Phase.SKIPPING if lone else Phase.NEW_IMPRESSION
            elif self.bos in ids:
                start, phase = ids.index(self.bos), Phase.NEW_LONE_FINDINGS if lone else Phase.NEW_FINDINGS
            else:
                raise ValueError("a prompt has no [BOS]; make the inputs with the processor")
            for token in ids[start + 1 :]:
                phase = RULES[phase].get(self.kinds.get(token, WORD), phase)
            phases.append(phase)
        return torch.tensor(phases, device=input_ids.device)


class GrammarProcessor(LogitsProcessor):
    """The grammar for transformers' own loop, whose rows are each study's beams or samples side by side."""

    def __init__(self, grammar: Grammar, findings_only: Tensor) -> None:
        self.grammar, self.findings_only = grammar, findings_only

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        flags = self.findings_only.repeat_interleave(len(input_ids) // len(self.findings_only))
        phases = self.grammar.phases(input_ids, flags)
        bound = scores.where(self.grammar.free[phases], 0).masked_fill(~self.grammar.allowed[phases], -torch.inf)
        # A token that the caller forces, as with forced_eos_token_id, wins over the grammar.
        return bound.where(bound.isfinite().any(1, keepdim=True), scores)
