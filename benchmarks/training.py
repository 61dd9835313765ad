"""One step of each training stage at the paper's size, images in and gradients out: the baseline and cxrmate.

Each figure comes from a process of its own, so that its peak memory is its own.
"""

import argparse
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import torch
from baseline import BOS, Baseline
from generation import RAGGED, generate
from paper_model import SUPPRESSED, make_studies, paper_model, timed

from cxrmate.files.libraries import is_experimenting

TOKENS = 64


def teacher_forcing(model, processor, precision):
    studies, text = make_studies([2] * 4, 0), "x" * (TOKENS // 2 - 1)
    if precision == "baseline":
        ids = torch.tensor([[BOS, *processor.report_ids(text, text)]] * len(studies), device=model.device)
        return partial(Baseline(model, processor).teacher_forcing_step, studies, ids)
    if is_experimenting(model.device):  # as the trainer does
        from cxrmate.trainer.teacher_forcing import compile_parts

        compile_parts(model.model)

    def step():
        batch = processor(images=studies, findings=[text] * 4, impression=[text] * 4, device=model.device)
        with torch.autocast(model.device.type, torch.bfloat16, precision == "bfloat16"):
            loss = model.train()(**batch).loss
        loss.backward()

    return step


def east(model, processor, precision):
    studies = make_studies([2] * 8, 0)
    if precision == "baseline":
        return partial(Baseline(model, processor).self_critical_step, studies, TOKENS, SUPPRESSED)
    from cxrmate.data.collation import Example
    from cxrmate.data.study import Study
    from cxrmate.trainer.arguments import RLArguments
    from cxrmate.trainer.east import EASTTrainer
    from cxrmate.trainer.launching import keep_freed_memory

    keep_freed_memory()  # as the launch script does
    model.generation_config.suppress_tokens = SUPPRESSED
    options = {"max_new_tokens": TOKENS, "bf16": precision == "bfloat16", "use_cpu": model.device.type == "cpu"}
    args = RLArguments(tempfile.gettempdir(), eval_strategy="no", **options)
    trainer = EASTTrainer(model, processor, args, lambda completions, **_: list(map(len, completions)))
    rows = [Example(Study(str(i), tuple(images), "x", "x"), "x") for i, images in enumerate(studies)]
    prepared = trainer.accelerator.prepare_model(model)

    def step():
        model.lm_head.weight.data[0, 0] += 1  # as after an optimiser's step, the decoder must be packed again
        trainer.training_step(prepared, trainer.data_collator(rows), len(rows))

    return step


def batch_of_32(model, processor, precision):
    studies = make_studies(RAGGED * 4, 0)
    if precision == "baseline":
        return partial(Baseline(model, processor).generate, studies, 4, TOKENS, SUPPRESSED)
    model.to(getattr(torch, precision))
    return lambda: generate(model, processor, studies, 4, TOKENS)


STEPS = {"teacher forcing": teacher_forcing, "EAST": east, "batch 32": batch_of_32}


def measure(name, precision, device, repeats):
    """Seconds, and peak gigabytes: the GPU's, or the whole process's."""
    model, processor = paper_model(device)
    step = STEPS[name](model, processor, precision)
    if repeats > 1 or name != "batch 32":  # on a CPU, that row is the first call of all three
        step()
    seconds, _ = timed(lambda _: (model.zero_grad(), step()), repeats)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return seconds, (peak if device == "cpu" else torch.cuda.max_memory_allocated()) / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", default=list(STEPS), help=", ".join(STEPS))
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args()
    print("| step | baseline | float32 | bfloat16 |\n|---|---|---|---|")
    for name in args.steps:
        repeats = 5 if args.device != "cpu" else 3 if name == "EAST" else 1
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            (base, base_peak), *ours = (
                pool.submit(measure, name, precision, args.device, repeats).result()
                for precision in ("baseline", "float32", "bfloat16")
            )
        cells = [f"{s:.3g} s, {base / s:.1f}x; {peak:.1f} GB, {peak / base_peak:.0%}" for s, peak in ours]
        print(f"| {name} | {base:.3g} s; {base_peak:.1f} GB | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
