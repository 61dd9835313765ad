"""What the speed benchmarks share: the paper's model with random weights, studies, and a clock."""

import statistics
import time

import numpy as np
import torch
from PIL import Image

from cxrmate import CXRMateImageProcessor, CXRMateProcessor
from cxrmate.data.vocabulary import train_vocabulary
from cxrmate.encoders.packed import Replay
from cxrmate.files.libraries import is_experimenting
from cxrmate.hub.building import build

# Random weights never end a report, so every marker but [EOS] is suppressed and the length is fixed.
SUPPRESSED = [0, 1, *range(3, 12)]


def paper_processor():
    return CXRMateProcessor(CXRMateImageProcessor(), train_vocabulary(["x"], 0))


def paper_model(device="cpu"):
    torch.manual_seed(0)
    tokenizer = train_vocabulary(["x"], 0)
    tokenizer.add_tokens([f"w{index}" for index in range(30000 - len(tokenizer))])
    model, processor = build(tokenizer)
    for weight in (model.lm_head.weight, model.get_input_embeddings().weight):
        weight.data *= 8  # so that near ties between words are rare
    if is_experimenting(torch.device(device)):  # as `cxrmate.load` does
        model.model.encoder.replay = Replay.GRAPHS
    return model.to(device), processor


def make_studies(image_counts, seed):
    """Smooth random pictures of the size of Open-i's reduced images."""
    rng = np.random.default_rng(seed)
    return [
        [Image.fromarray(rng.integers(0, 256, (16, 13), dtype=np.uint8)).resize((256, 312)) for _ in range(count)]
        for count in image_counts
    ]


def timed(function, repeats):
    """The median seconds of `function(repeat)`, and its last result."""
    seconds = []
    for repeat in range(repeats):
        start = time.perf_counter()
        result = function(repeat)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result
