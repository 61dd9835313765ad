"""One step of sampling or beam search, with transformers' results.

A step changes its state in place and never reads a value on the host, so a GPU can replay it as a graph.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import LogitsProcessor

from cxrmate.configuration_cxrmate import CXRMateConfig
from cxrmate.decoding.decoder import SharedPromptDecoder
from cxrmate.decoding.grammar import Grammar, Phase
from cxrmate.decoding.state import State

TOP_BLOCK, LEAST_TOP_BLOCK = 240, 16  # `_top` cuts scores into blocks of a divisor of the first
LEAST_BLOCKS_A_SCORE = 4


@dataclass(frozen=True)
class Settings:
    """The arguments of `generate` that the shared-prompt decoder covers, with transformers' defaults."""

    max_new_tokens: int
    min_new_tokens: int = 0
    suppress_tokens: tuple[int, ...] = ()
    num_return_sequences: int = 1
    num_beams: int = 1
    length_penalty: float = 1.0
    early_stopping: bool | str = False
    do_sample: bool = False
    temperature: float = 1.0
    top_k: int = 50
    top_p: float = 1.0


class Search:
    """What sampling and beam search share. A study has `width` sequences in flight."""

    def __init__(self, decoder: SharedPromptDecoder, config: CXRMateConfig, settings: Settings) -> None:
        device = decoder.tokens.device
        self.decoder, self.settings, self.pad = decoder, settings, config.pad_token_id
        self.grammar = Grammar(config, device, settings.suppress_tokens)
        self.width = max(settings.num_beams, settings.num_return_sequences)
        self.columns = torch.arange(self.width, device=device)
        allowed = self.grammar.allowed.repeat(2, 1, 1)  # from min_new_tokens on, and before
        allowed[1, Phase.IMPRESSION, self.grammar.eos] = False
        penalties = torch.where(allowed, 0.0, -torch.inf).flatten(0, 1)
        # Nearly all tokens are plain words, with one penalty. So no row as long as the vocabulary is ever copied.
        self.word_penalties = penalties.median(1, keepdim=True).values
        self.others = (penalties != self.word_penalties).any(0).nonzero()[:, 0]
        self.other_penalties = penalties[:, self.others]
        self.free = self.grammar.free.float()

    def start(self, embeds: Tensor, positions: Tensor, phases: Tensor, lengths: Tensor, slots: int) -> State:
        """Of studies whose next input is their prompt's last token. The first `lengths` slots await the prompts."""
        shape, device = (len(embeds), self.width), embeds.device
        mask = torch.where(torch.arange(slots, device=device) < lengths[:, None, None], 0.0, -torch.inf)
        reports = phases.new_full((*shape, self.settings.max_new_tokens), self.pad)
        scores = torch.full(shape, -torch.inf, dtype=torch.float32, device=device)
        return State(
            embeds=embeds[:, None].repeat(1, self.width, 1),
            position=positions.clone(),
            phase=phases[:, None].repeat(1, self.width),
            written=torch.zeros_like(phases),
            done=torch.zeros_like(phases, dtype=torch.bool),
            mask=mask.to(self.decoder.dtype).repeat(1, self.width, 1),
            free_slot=lengths.max().repeat(len(embeds)),
            reports=reports,
            report_scores=scores,
            beams=reports.clone(),
            beam_scores=scores.index_fill(1, self.columns[:1], 0),
            draws=scores.new_zeros(*shape, 0),
            caches=self.decoder.new_caches(len(embeds), slots),
        )

    def step(self, state: State, used: int | None = None) -> None:
        """Writes one more token. `used` is how many slots will then be in use; without it all are read."""
        mask, slots = state.mask, state.free_slot[:1] + self.columns
        mask.scatter_(2, slots.expand(mask.shape[:2])[..., None], 0)
        logits = self.decoder.step(state.embeds, state.position, mask[:, None, :, :used], state.caches, slots)
        tokens, phases = self.choose(state, logits)
        state.embeds.copy_(self.decoder.embed(tokens, self.grammar.source[phases]))
        state.phase.copy_(self.grammar.after[phases, tokens])
        state.position += 1
        state.written += 1
        state.free_slot += self.width

    def constrain(self, state: State, scores: Tensor) -> Tensor:
        """Overwrites `scores`, which are in float32."""
        rows = state.phase.add(state.written[:, None] < self.settings.min_new_tokens, alpha=len(Phase))
        free = F.embedding(state.phase, self.free)
        others = F.embedding(rows, self.other_penalties).addcmul_(scores.index_select(2, self.others), free)
        torch.addcmul(F.embedding(rows, self.word_penalties), scores, free, out=scores)
        return scores.index_copy_(2, self.others, others)

    def choose(self, state: State, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Updates `reports` and `done`; gives each sequence's new token, and its phase before that token."""
        raise NotImplementedError


class Sampling(Search):
    """The greedy report, or samples."""

    def choose(self, state: State, logits: Tensor) -> tuple[Tensor, Tensor]:
        scores = self.constrain(state, logits.float())
        if self.settings.do_sample:
            tokens = sample(scores, state.draws.index_select(2, state.written[:1]), self.settings)
        else:
            tokens = scores.max(2).indices
        state.reports.index_copy_(2, state.written[:1], tokens[..., None])
        state.done.copy_((self.grammar.after[state.phase, tokens] == Phase.ENDED).all(1))
        return tokens, state.phase


def sample(scores: Tensor, draws: Tensor, settings: Settings) -> Tensor:
    """A token for each row of `scores`. `draws` has a uniform number for each row; 0 picks the likeliest."""
    vocabulary = scores.shape[-1]
    top, tokens = scores.topk(min(settings.top_k or vocabulary, vocabulary))
    chances = (top / settings.temperature).softmax(-1)
    if settings.top_p < 1:
        chances[..., 1:] *= chances.cumsum(-1)[..., :-1] < settings.top_p
    totals = chances.cumsum(-1)
    choice = ((totals < draws * totals[..., -1:]) & (chances > 0))[..., :-1].sum(-1, keepdim=True)
    return tokens.gather(-1, choice)[..., 0]


class DrawnTokens(LogitsProcessor):
    """`sample` for transformers' own loop: it leaves each row the one token that its draw picks."""

    def __init__(self, draws: Tensor, settings: Settings, prompt_length: int) -> None:
        self.draws, self.settings, self.prompt_length = draws.flatten(0, 1), settings, prompt_length

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        draws = self.draws[:, input_ids.shape[1] - self.prompt_length, None].to(scores.device)
        return torch.full_like(scores, -torch.inf).scatter_(1, sample(scores, draws, self.settings)[:, None], 0)


class BeamSearch(Search):
    """`reports` holds the best finished sequences, best first; `beams` holds the running ones."""

    def __init__(self, decoder: SharedPromptDecoder, config: CXRMateConfig, settings: Settings) -> None:
        super().__init__(decoder, config, settings)
        device, limit = self.columns.device, settings.max_new_tokens
        lengths = torch.arange(1, limit + 1, dtype=torch.float64) ** settings.length_penalty
        never = settings.early_stopping == "never" and settings.length_penalty > 0
        self.divisors = torch.stack([lengths, lengths[-1:].expand(limit) if never else lengths], 1).float().to(device)

    def choose(self, state: State, logits: Tensor) -> tuple[Tensor, Tensor]:
        width, written, vocabulary = self.width, state.written[:1], logits.shape[2]
        totals = self.constrain(state, logits.log_softmax(2, dtype=torch.float32)).add_(state.beam_scores[..., None])
        scores, index = _top(totals.flatten(1), 2 * width)  # at most `width` of them end here
        parents, tokens = index // vocabulary, index % vocabulary
        candidates = _pick(state.beams, parents).index_copy_(2, written, tokens[..., None])
        ends = (tokens == self.grammar.eos) | (written == self.settings.max_new_tokens - 1)

        divisors = self.divisors[written]
        finished = (scores[:, :width] / divisors[:, :1]).where(ends[:, :width] & ~state.done[:, None], -torch.inf)
        report_scores, best = torch.cat([state.report_scores, finished], 1).topk(width)
        state.reports.copy_(_pick(torch.cat([state.reports, candidates[:, :width]], 1), best))
        state.report_scores.copy_(report_scores)

        beam_scores, running = scores.masked_fill(ends, -torch.inf).topk(width)
        parents = parents.gather(1, running)
        state.beam_scores.copy_(beam_scores)
        state.beams.copy_(_pick(candidates, running))
        state.mask.copy_(_pick(state.mask, parents))

        state.done |= beam_scores[:, 0] / divisors[:, 1] <= report_scores[:, -1]
        if self.settings.early_stopping is True:
            state.done |= report_scores[:, -1] > -torch.inf
        return tokens.gather(1, running), state.phase.gather(1, parents)


def _top(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(count)` for a matrix. The best scores lie in the blocks with the best maxima, which are cheap."""
    block = math.gcd(scores.shape[1], TOP_BLOCK)
    if block < LEAST_TOP_BLOCK or scores.shape[1] < LEAST_BLOCKS_A_SCORE * count * block:
        return scores.topk(count)
    blocks = scores.view(len(scores), -1, block)
    best = blocks.amax(2).topk(count, sorted=False).indices
    values, index = _pick(blocks, best).flatten(1).topk(count)
    return values, (index % block).add_(best.gather(1, index // block), alpha=block)


def _pick(rows: Tensor, index: Tensor) -> Tensor:
    """rows[study, index[study]] for each study."""
    return rows.gather(1, index[..., None].expand(-1, -1, rows.shape[2]))
