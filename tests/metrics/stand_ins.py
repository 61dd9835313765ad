"""Seeded random weights in the real formats of CheXbert and RadGraph, and mends that let their packages run."""

import json
import re
import string
from contextlib import contextmanager
from unittest import mock

import torch
from transformers import BertConfig, BertModel, BertTokenizer, PreTrainedTokenizerBase

ENTITIES = ["", "Anatomy::definitely present", "Observation::definitely present", "Observation::definitely absent"]
RELATIONS = ["modify", "located_at", "suggestive_of"]


@contextmanager
def mended_tokenizers():
    """Puts back the two methods that the reference packages call and transformers 5 removed."""

    def encode_plus(self, text, text_pair=None, **arguments):
        if isinstance(text, list):  # word pieces
            return {"input_ids": with_special_tokens(self, self.convert_tokens_to_ids(text))}
        return self(text, text_pair, **arguments)

    def with_special_tokens(self, ids):
        return [self.cls_token_id, *ids, self.sep_token_id]

    mends = {"encode_plus": encode_plus, "build_inputs_with_special_tokens": with_special_tokens}
    with mock.patch.multiple(PreTrainedTokenizerBase, create=True, **mends):
        yield


def write_tiny_bert(folder, texts):
    """A config and a tokenizer that knows half of the texts' words, and spells out the others."""
    words = sorted(set(re.findall("[a-z]{2,}", " ".join(texts).lower())))[::2]
    characters = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.punctuation, *characters, *words]
    pieces += [f"##{character}" for character in characters]
    BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)}).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    BertConfig(vocab_size=len(pieces), initializer_range=0.2, **sizes).save_pretrained(folder)


@torch.no_grad()
def write_chexbert(path, encoder, texts):
    torch.manual_seed(0)
    bert = BertModel(BertConfig.from_pretrained(encoder)).eval()
    inputs = BertTokenizer.from_pretrained(encoder)(texts, padding=True, return_tensors="pt")
    centre = bert(**inputs).last_hidden_state[:, 0].mean(0)
    heads = torch.nn.ModuleList(torch.nn.Linear(len(centre), classes) for classes in [4] * 13 + [2])
    for head in heads:
        head.bias.copy_(-head.weight @ centre)  # so that every class occurs
    state = torch.nn.ModuleDict({"bert": bert, "linear_heads": heads}).state_dict(prefix="module.")
    torch.save({"epoch": 1, "model_state_dict": state}, path, _use_new_zipfile_serialization=False)


def radgraph_package(weights):
    """The package's own scorer, on the unpacked archive in `weights`. Call it with the tokenizers mended."""
    from radgraph import F1RadGraph

    return F1RadGraph(reward_level="all", model_type="radgraph-xl", model_cache_dir=str(weights), cuda=-1)


@torch.no_grad()
def write_radgraph(weights, encoder, texts):
    """Writes `weights`/radgraph-xl, in which about 5% of the texts' spans and span pairs fire."""
    from radgraph.allennlp.data import Vocabulary
    from radgraph.allennlp.modules.text_field_embedders import BasicTextFieldEmbedder
    from radgraph.allennlp.modules.token_embedders import PretrainedTransformerMismatchedEmbedder
    from radgraph.dygie.models.dygie import DyGIE

    folder = weights / "radgraph-xl"
    vocabulary = Vocabulary()
    vocabulary.add_tokens_to_namespace(ENTITIES, "radgraph-xl__ner_labels")
    vocabulary.add_tokens_to_namespace(RELATIONS, "radgraph-xl__relation_labels")
    vocabulary.save_to_files(str(folder / "vocabulary"))
    bert = {"model_name": str(encoder), "max_length": 512}
    events = {"trigger_spans_per_word": 0.3, "argument_spans_per_word": 0.8, "loss_weights": {"trigger": 0.2}}
    sizes = {
        "feature_size": 20,
        "max_span_width": 8,
        "target_task": "relation",
        "feedforward_params": {"num_layers": 2, "hidden_dims": 150, "dropout": 0.4},
        "loss_weights": {"ner": 0.2, "relation": 1.0, "coref": 0.0, "events": 0.0},
        "modules": {
            "coref": {"spans_per_word": 0.3, "max_antecedents": 100, "coref_prop": 0},
            "ner": {},
            "relation": {"spans_per_word": 0.5},
            "events": events,
        },
    }
    others = {
        "type": "dygie",
        "embedder": {"token_embedders": {"bert": bert}},
        "initializer": {},
        "module_initializer": {},
    }
    config = {"dataset_reader": {"max_span_width": 8, "token_indexers": {"bert": bert}}, "model": sizes | others}
    (folder / "config.json").write_text(json.dumps(config))

    torch.manual_seed(0)
    with mended_tokenizers():
        embedder = BasicTextFieldEmbedder({"bert": PretrainedTransformerMismatchedEmbedder(**bert)})
        torch.save(DyGIE(vocabulary, embedder, **sizes).state_dict(), folder / "weights.th")
        parse = radgraph_package(weights).radgraph
        relation = parse.model._relation
        entity_scorer = parse.model._ner._ner_scorers["radgraph-xl__ner_labels"]
        mention_scorer = relation._mention_pruners["radgraph-xl__relation_labels"]._scorer
        mention_scorer[0].load_state_dict(entity_scorer[0].state_dict())
        mention_scorer[1]._module.weight.copy_(entity_scorer[1]._module.weight.mean(0))
        mention_scorer[1]._module.bias.zero_()
        _let_few_fire(entity_scorer[1]._module, entity_scorer, "forward", lambda: parse(texts))
        scorer = relation._relation_scorers["radgraph-xl__relation_labels"]
        _let_few_fire(scorer, relation, "_compute_relation_scores", lambda: parse(texts))
    torch.save(parse.model.state_dict(), folder / "weights.th")


def _let_few_fire(layer, owner, method, run):
    """Shifts the layer's biases until each class is above 0 in an equal part of 5% of what `method` scores."""
    classes, original, seen = len(layer.bias), getattr(owner, method), []

    def record(*arguments):
        scores = original(*arguments)
        seen.append(scores[..., -classes:].reshape(-1, classes).clone())
        return scores

    with mock.patch.object(owner, method, record):
        run()
    layer.bias -= torch.cat(seen).quantile(1 - 0.05 / classes, dim=0, interpolation="midpoint") + 1e-4
