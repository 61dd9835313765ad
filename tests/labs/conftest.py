import random

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers
from transformers import BertConfig, BertForMaskedLM, PreTrainedTokenizerFast

from cxrmate import labs
from cxrmate.labs import Document, Pair, Span

EXAMS = ["glicemia", "creatinina", "Hb", "PCR", "sodio", "ferritina", "attività"]
FILLERS = ["Donna di 47 anni, ricoverata da 3 giorni.", "Non riferisce febbre.", "Assume 2 compresse al giorno."]


def make_note(name, rng):
    text, pairs = "", []

    def add(words):
        nonlocal text
        text += words
        return Span(len(text) - len(words), len(text))

    for _ in range(3):
        add(rng.choice(FILLERS) + " Agli esami: ")
        exam = add(rng.choice(EXAMS))
        add(" ")
        pairs.append(Pair(add(f"{rng.randint(1, 200)} {rng.choice(['mg/dl', 'g/L'])}"), exam))
        add(". ")
        result = add("Negativa")
        add(" la ")
        pairs.append(Pair(result, add(rng.choice(["coltura", "biopsia"]))))
        add(". ")
    return Document(name, text.strip(), tuple(pairs))


@pytest.fixture(scope="session")
def notes():
    rng = random.Random(0)
    return [make_note(f"n{index:02}", rng) for index in range(16)]


@pytest.fixture(scope="session")
def corpus(notes, tmp_path_factory):
    path = tmp_path_factory.mktemp("labs") / "training.txt"
    with path.open("w", encoding="utf-8", newline="") as file:
        labs.write(notes, file, "pubtator")
    return path


@pytest.fixture(scope="session")
def tiny_encoder(notes, tmp_path_factory):
    """A random BERT that reads only 22 pieces at a time."""
    special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep", "mask")}
    tokenizer = Tokenizer(models.BPE(unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    trainer = trainers.BpeTrainer(vocab_size=170, special_tokens=list(special.values()), show_progress=False)
    tokenizer.train_from_iterator([note.text for note in notes], trainer)
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    folder = tmp_path_factory.mktemp("encoder")
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 3, "num_attention_heads": 2}
    BertForMaskedLM(BertConfig(vocab_size=170, max_position_embeddings=24, **sizes)).save_pretrained(folder)
    return folder
