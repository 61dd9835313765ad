"""Loading a RadGraph archive into the radgraph package's own modules.

The package's loader calls tokenizer methods that transformers 5 removed. So the encoder is built here, and the
package builds the rest.
"""

import json
import logging
import tarfile
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

from cxrmate.files.checkpoints import read_checkpoint

from .registry import Options
from .weights import digest, find_weights, from_pretrained, load_part, weights_folder

# Importing radgraph changes the warning filters and the logger class of the whole process: undo both.
_logger_class = logging.getLoggerClass()
with warnings.catch_warnings(record=True):
    from radgraph.allennlp.data import Vocabulary
    from radgraph.dygie.data.dataset_readers.dygie import DyGIEReader
    from radgraph.dygie.models.dygie import DyGIE
    from radgraph.radgraph import CACHE_DIR
    from radgraph.rewards import compute_reward
    from radgraph.utils import get_entity, radgraph_xl_preprocess_report
logging.setLoggerClass(_logger_class)

__all__ = ["Archive", "DyGIEReader", "compute_reward", "get_entity", "open_archive", "radgraph_xl_preprocess_report"]

MODEL = "radgraph-xl"
ENCODER_PREFIX = "_embedder.token_embedder_bert._matched_embedder.transformer_model."


@dataclass
class Archive:
    tokenizer: Any
    encoder: Any
    heads: Any  # the package's DyGIE, without an encoder
    max_pieces: int
    max_span_width: int
    digest: str


def open_archive(options: Options) -> Archive:
    """Loads an unpacked archive from the weights folder or the package's cache, or else the packed one."""
    unpacked = (weights_folder(options) or Path(CACHE_DIR)) / MODEL
    if (unpacked / "weights.th").is_file():
        return _load(unpacked, unpacked, options)
    packed = find_weights("RadGraph", f"{MODEL}.tar.gz", options)
    with TemporaryDirectory() as folder:
        try:
            with tarfile.open(packed) as archive:
                archive.extractall(folder, filter="data")
        except (tarfile.TarError, EOFError, zlib.error) as error:
            raise ValueError(f"{packed}: cannot be unpacked ({type(error).__name__}); download it again") from None
        return _load(Path(folder), packed, options)


def _load(folder: Path, source: Path, options: Options) -> Archive:
    if missing := [name for name in ("config.json", "weights.th", "vocabulary") if not (folder / name).exists()]:
        raise ValueError(f"{source}: not a RadGraph archive (it has no {missing[0]})")
    try:
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        reader, model = config["dataset_reader"], config["model"]
        indexer, embedder = reader["token_indexers"]["bert"], model["embedder"]["token_embedders"]["bert"]
        tokenizer_name, max_pieces, encoder_name = indexer["model_name"], indexer["max_length"], embedder["model_name"]
    except (KeyError, ValueError) as error:
        raise ValueError(f"{source}: its config.json is not RadGraph's ({error!r})") from None

    encoder = AutoModel.from_config(from_pretrained(AutoConfig, encoder_name, options), dtype=torch.float32)
    heads = DyGIE(
        vocab=Vocabulary.from_files(str(folder / "vocabulary")),
        embedder=SimpleNamespace(get_output_dim=lambda: encoder.config.hidden_size),
        **{key: model[key] for key in model.keys() - {"type", "embedder", "initializer", "module_initializer"}},
    )
    if heads._coref.coref_prop or f"{MODEL}__ner_labels" not in heads._ner._ner_scorers:
        raise ValueError(f"{source}: holds another model than {MODEL}")
    state = read_checkpoint(folder / "weights.th", source)
    load_part(encoder, state, ENCODER_PREFIX, source)
    load_part(heads, {key: value for key, value in state.items() if not key.startswith(ENCODER_PREFIX)}, "", source)
    tokenizer = from_pretrained(AutoTokenizer, tokenizer_name, options)
    return Archive(
        tokenizer, encoder, heads.eval(), max_pieces, reader["max_span_width"], digest(folder / "weights.th")
    )
