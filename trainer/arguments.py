"""The launch scripts' arguments: TrainingArguments, and ours."""

import logging
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import TrainingArguments

DEFAULT_METRIC = "score"


def option(default: Any, text: str) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass
class ReportArguments(TrainingArguments):
    """What both stages take. A run validates, and keeps its best model, unless it is told not to."""

    eval_strategy: str | None = option(None, "no, epoch or steps. Default: steps with --eval_steps, else epoch.")
    metric_for_best_model: str | None = option(None, "score (the default), loss, reward, or any of cxrmate's metrics.")
    load_best_model_at_end: bool = option(True, "End with the best model, which may be the start, and not the last.")
    ddp_find_unused_parameters: bool | None = option(False, "Every trainable parameter is used in every step.")
    model: str | None = option(None, "The model to start from: a folder, a Hub id or openi-small.")
    dataset: str | None = option(None, "A manifest, or a folder made by `cxrmate prepare`.")
    dataset_name: str | None = option(None, "What the model's card calls the data. Default: only its size is given.")
    train_split: str = option("train", "A manifest without splits is all training data.")
    eval_split: str | None = option(None, "Default: validation, or else a fifth of the training patients.")
    max_images: int = option(5, "A study with more images gives a random subset.")
    augment: bool = option(True, "The paper's random crop and rotation.")
    jitter: float = option(0.0, "Also zoom in, and change contrast and gamma, by up to this share.")
    single_image_share: float = option(0.0, "How often a study keeps only one of its images.")
    context_dropout: float = option(0.25, "How often each of the indication and the prior is left out.")
    cache_images: bool = option(False, "Freeze the encoder and keep its output in memory. Needs --augment false.")
    cache_folder: str | None = option(None, "With --cache_images, also keep that output here for later runs.")
    clean_reports: bool = option(False, "Drop XXXX and comparisons from English reports, and put findings first.")
    generation_num_beams: int | None = option(None, "Beams for validation reports. Default: the model's.")
    max_new_tokens: int | None = option(None, "The longest report to generate. Default: the model's.")
    attn_implementation: str | None = option(None, "sdpa or eager, which is faster in bfloat16 on a CPU.")
    weights: str | None = option(None, "A folder with the downloaded weights of metrics and rewards.")
    use_peft: bool = option(False, "Train a LoRA adapter, and the parts that join the encoder to the decoder.")
    lora_r: int = option(16, "LoRA's rank.")
    lora_alpha: int = option(32, "LoRA's scale is this over the rank.")
    lora_dropout: float = option(0.05, "Of LoRA's input. EAST has no dropout.")
    lora_target_modules: list[str] | None = option(None, "Names, or all-linear. Default: the decoder's linear layers.")
    lora_modules_to_save: list[str] | None = option(None, "More modules to train whole.")
    use_rslora: bool = option(False, "Divide lora_alpha by the root of the rank instead.")
    use_dora: bool = option(False, "Also train each adapted weight's magnitude (DoRA).")
    keep_best: bool = field(default=False, init=False, metadata={"help": "Follows from the other arguments."})

    def __post_init__(self) -> None:
        if self.cache_images and self.augment:
            raise ValueError("--cache_images needs --augment false, since no augmented image comes twice")
        if self.cache_folder and not self.cache_images:
            raise ValueError("--cache_folder needs --cache_images")
        self.remove_unused_columns = False
        self.eval_strategy = self.eval_strategy or ("steps" if self.eval_steps else "epoch")
        if self.eval_strategy == "no":
            self.metric_for_best_model = None
        else:
            self.metric_for_best_model = (self.metric_for_best_model or DEFAULT_METRIC).removeprefix("eval_")
        # Trainer's own way needs a checkpoint at each validation, and never weighs the start: see selection.py.
        self.keep_best = self.keep_best or (self.load_best_model_at_end and self.eval_strategy != "no")
        self.load_best_model_at_end = False
        if not torch.accelerator.is_available():
            self.use_cpu, self.dataloader_pin_memory = True, False
        super().__post_init__()
        if self.n_gpu > 1:  # Trainer would use DataParallel, which cuts a batch's images apart from their studies
            logging.getLogger(__name__).warning("one process uses one GPU; for all, use accelerate launch --multi_gpu")
            self._n_gpu = 1


@dataclass
class SFTArguments(ReportArguments):
    """Without `model`, a new one is built from `architecture`, `tokenizer` and the pretrained parts' weights."""

    architecture: dict | str | None = option(None, "CXRMateConfig's arguments, as JSON. Default: the paper's.")
    tokenizer: str | None = option(None, "A folder or Hub id with a tokenizer.json. Default: train a vocabulary.")
    vocab_size: int = option(30000, "The most entries of a vocabulary that is trained.")
    encoder_weights: str | None = option(None, "A warm start: a Hub id, a folder or a file; `timm` for timm's own.")
    decoder_weights: str | None = option(None, "A causal language model, with its tokenizer: a Hub id or a folder.")
    encoder_learning_rate: float | None = option(None, "The backbone's rate. Default: learning_rate.")
    head_learning_rate: float | None = option(None, "The finding head's rate. Default: learning_rate.")
    frozen: str | None = option(None, "A regular expression: parameters whose names hold a match are not trained.")

    def __post_init__(self) -> None:
        if self.decoder_weights and self.tokenizer:
            raise ValueError("--decoder_weights brings its own tokenizer, so leave out --tokenizer")
        if self.use_peft and not (self.model or self.decoder_weights):
            raise ValueError("--use_peft adapts a trained decoder, so it needs --model or --decoder_weights")
        super().__post_init__()


@dataclass
class RLArguments(ReportArguments):
    reward: str = option("radgraph-f1", "A metric, `module:function` or `file.py:function`; or a mix: 0.7*a+0.3*b.")
    entropy_weight: float = option(0.05, "EAST's lambda. 0 is plain SCST.")
    top_k: int = option(50, "Sample among this many likeliest tokens.")
    num_generations: int = option(1, "Samples a study. With several, the others' mean is each one's baseline.")
    teacher_forcing_weight: float = option(0.0, "Of the reference's loss a token, beside EAST's.")
    log_reports: bool = option(False, "Write roll-outs to reports-RANK.jsonl in output_dir.")

    def __post_init__(self) -> None:
        if self.num_generations < 1 or self.top_k < 1:
            raise ValueError("--num_generations and --top_k must be 1 or more")
        super().__post_init__()
