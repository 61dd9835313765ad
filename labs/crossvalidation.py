"""Cross-validation over documents."""

import logging
import random
from dataclasses import replace
from typing import Any

from .documents import Document
from .inputs import Sources, read
from .models import train
from .scoring import Score, score

logger = logging.getLogger(__name__)


def crossval(data: Sources, folds: int = 5, fold_seed: int | None = None, **options: Any) -> Score:
    """The score of `held_out_predictions`, pooled over the folds."""
    documents = read(data)
    return score(documents, held_out_predictions(documents, folds, fold_seed, **options))


def held_out_predictions(
    data: Sources, folds: int = 5, fold_seed: int | None = None, also: Sources = (), **options: Any
) -> list[Document]:
    """Each document with the pairs found in its raw text by a model that was trained without its fold.

    The documents are sorted by id, shuffled if there is a `fold_seed`, and dealt to the folds in turn. `also` joins
    every fold's training data. A copy of a held-out text is left out of training. `options` are those of `train`.
    """
    documents, more = sorted(read(data), key=lambda document: document.id), read(also)
    if not 2 <= folds <= len(documents):
        raise ValueError(f"{len(documents)} documents cannot be dealt to {folds} folds")
    if fold_seed is not None:
        random.Random(fold_seed).shuffle(documents)
    predictions = []
    for fold in range(folds):
        logger.info("fold %d of %d", fold + 1, folds)
        held_out = documents[fold::folds]
        texts = {document.text for document in held_out}
        training = [replace(d, id=str(i)) for i, d in enumerate(documents + more) if d.text not in texts]
        model = train(training, **options)
        predictions += [replace(document, pairs=model.extract(document.text)) for document in held_out]
        del model  # before the next one is loaded
    return sorted(predictions, key=lambda document: document.id)
