"""RadGraph-F1 (Delbrouck et al., 2022): the radgraph package's model and rewards, with batched inference."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import torch
from torch import Tensor

from .base import Metric, Reader
from .encoder import Encoder, inference
from .radgraph_archive import (
    MODEL,
    DyGIEReader,
    compute_reward,
    get_entity,
    open_archive,
    radgraph_xl_preprocess_report,
)
from .registry import Options

LEVELS = {"radgraph-simple-f1": "simple", "radgraph-f1": "partial", "radgraph-complete-f1": "complete"}
ENTITIES, RELATIONS = f"{MODEL}__ner_labels", f"{MODEL}__relation_labels"
SPAN_PAIRS_AT_ONCE = 4096

Graph = dict[str, Any]  # as the package gives it: {"entities": {"1": {"tokens", "label", "relations", ...}, ...}}


class RadGraphParser:
    """Gives the entities and relations that the package's `RadGraph` gives."""

    def __init__(self, options: Options) -> None:
        self.archive = open_archive(options)
        self.encode = Encoder(self.archive.encoder, options)
        self.heads = self.archive.heads.to(self.encode.device)
        self.widths = self.heads._endpoint_span_extractor._span_width_embedding.weight

    @inference()
    def __call__(self, texts: list[str]) -> list[Graph]:
        reports = [radgraph_xl_preprocess_report(text).split() for text in texts]
        return [
            {"entities": {} if vectors is None else self._entities(words, vectors)}
            for words, vectors in zip(reports, self._word_vectors(reports), strict=True)
        ]

    def _word_vectors(self, reports: list[list[str]]) -> list[Tensor | None]:
        """The mean state of each word's pieces. A long report is encoded in consecutive windows, not cut."""
        tokenizer, room = self.archive.tokenizer, self.archive.max_pieces - 2
        cleaned = [[DyGIEReader._normalize_word(word) for word in words] or [""] for words in reports]
        pieces = tokenizer(cleaned, is_split_into_words=True, add_special_tokens=False, verbose=False)
        windows = [
            [[tokenizer.cls_token_id, *ids[at : at + room], tokenizer.sep_token_id] for at in range(0, len(ids), room)]
            for ids in pieces["input_ids"]
        ]
        encoded = iter(self.encode([window for report in windows for window in report]))
        vectors: list[Tensor | None] = [None] * len(reports)
        for index, words in enumerate(reports):
            if windows[index]:
                states = torch.cat([next(encoded)[1:-1] for _ in windows[index]])
                owners = torch.tensor(pieces.word_ids(index), device=states.device)
                sums = states.new_zeros(len(words), states.shape[1]).index_add_(0, owners, states)
                vectors[index] = sums / owners.bincount(minlength=len(words)).clamp(min=1)[:, None]
        return vectors

    def _span_scores(self, scorer: Any, words: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
        """Scores spans. The first layer is linear in (first word, last word, width), so words are projected once."""
        first, *others = scorer[0]._module._linear_layers
        on_start, on_end, on_width = first.weight.split([words.shape[1], words.shape[1], self.widths.shape[1]], 1)
        hidden = (words @ on_start.T)[starts] + (words @ on_end.T)[ends] + (self.widths @ on_width.T)[ends - starts]
        hidden = (hidden + first.bias).relu()
        for layer in others:
            hidden = layer(hidden).relu()
        return scorer[1]._module(hidden)

    def _entities(self, words: list[str], vectors: Tensor) -> dict[str, Any]:
        places = torch.arange(len(words), device=vectors.device)
        widths = torch.arange(self.archive.max_span_width, device=vectors.device)
        starts, extents = (places[:, None] + widths < len(words)).nonzero().unbind(1)
        ends = starts + extents
        best, labels = self._span_scores(self.heads._ner._ner_scorers[ENTITIES], vectors, starts, ends).max(1)
        is_entity = best > 0  # the class "none" has the fixed score 0

        # The model keeps the likeliest spans as ends of relations, and only relations between entities count.
        extractor = self.heads._relation
        mention = self._span_scores(extractor._mention_pruners[RELATIONS]._scorer, vectors, starts, ends)[:, 0]
        keep = int((torch.tensor(float(len(words))) * extractor._spans_per_word).ceil())
        kept = mention.topk(min(keep, len(mention))).indices.sort().values
        kept = kept[is_entity[kept]]
        spans = torch.cat([vectors[starts[kept]], vectors[ends[kept]], self.widths[extents[kept]]], 1)

        name = self.heads.vocab.get_token_from_index
        bounds = torch.stack([starts, ends], 1)
        found = zip(bounds[is_entity].tolist(), labels[is_entity].tolist(), strict=True)
        entities = [[*span, name(label + 1, ENTITIES)] for span, label in found]
        kept_bounds = bounds[kept].tolist()
        relations = [
            [*kept_bounds[source], *kept_bounds[target], name(label, RELATIONS)]
            for source, target, label in self._relations(spans, mention[kept])
        ]
        return get_entity(entities, relations, words)

    def _relations(self, spans: Tensor, mention: Tensor) -> list[list[int]]:
        """The source, target and label of each relation between the spans."""
        extractor, count = self.heads._relation, len(spans)
        found = []
        for pairs in torch.arange(count * count, device=spans.device).split(SPAN_PAIRS_AT_ONCE):
            source, target = pairs // count, pairs % count
            features = torch.cat([spans[source], spans[target], spans[source] * spans[target]], 1)
            scores = extractor._relation_scorers[RELATIONS](extractor._relation_feedforwards[RELATIONS](features))
            best, labels = (scores + (mention[source] + mention[target])[:, None]).max(1)
            found += torch.stack([source, target, labels], 1)[best > 0].tolist()
        return found


class RadGraphF1(Metric):
    english_only = True

    def compare(self, prediction: Graph, reference: Graph) -> list[float]:
        return [compute_reward(prediction, reference, LEVELS[self.name])]


def load(names: Sequence[str], options: Options) -> list[Metric]:
    parser = RadGraphParser(options)
    read = Reader(parser)
    settings = {"weights": parser.archive.digest, "dtype": parser.encode.precision, "radgraph": version("radgraph")}
    return [RadGraphF1(name, read, text="rrg24", model=MODEL, level=LEVELS[name], **settings) for name in names]
