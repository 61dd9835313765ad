"""The state of a search. Every tensor has a row for each study, and a study has `width` sequences in flight."""

from collections.abc import Callable
from dataclasses import dataclass, fields

from torch import Tensor


@dataclass
class State:
    embeds: Tensor  # (studies, width, hidden): the next step's input
    position: Tensor  # (studies,): of that input
    phase: Tensor  # (studies, width): where each sequence stands in the grammar
    written: Tensor  # (studies,): how many tokens so far
    done: Tensor  # (studies,)
    mask: Tensor  # (studies, width, slots): 0 at the cache's slots that a sequence sees, and -inf elsewhere
    free_slot: Tensor  # (studies,): the first that holds no key
    reports: Tensor  # (studies, width, max_new_tokens): the samples; or the best finished sequences, best first
    report_scores: Tensor  # (studies, width), in beam search
    beams: Tensor  # (studies, width, max_new_tokens): the running sequences, in beam search
    beam_scores: Tensor  # (studies, width)
    draws: Tensor  # (studies, width, max_new_tokens): a uniform number for each token, in sampling
    caches: list[Tensor]  # for each layer: (studies, 2, key heads, slots, head size)

    def replace_each(self, change: Callable[[str, Tensor], Tensor]) -> None:
        """Puts `change(name, tensor)` in each tensor's place."""
        for name in (field.name for field in fields(self) if field.name != "caches"):
            setattr(self, name, change(name, getattr(self, name)))
        self.caches = [change(f"cache {layer}", cache) for layer, cache in enumerate(self.caches)]

    def keep_rows(self, count: int) -> None:
        self.replace_each(lambda _, tensor: tensor[:count])

    def copy_row(self, source: int, target: int) -> None:
        def copy(_: str, tensor: Tensor) -> Tensor:
            tensor[target] = tensor[source]
            return tensor

        self.replace_each(copy)
