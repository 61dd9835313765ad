"""Images in, tokens out, at the paper's size: the baseline and cxrmate, timed in one run."""

import argparse
import copy

import torch
from baseline import Baseline
from paper_model import SUPPRESSED, make_studies, paper_model, timed

RAGGED = [2, 2, 1, 2, 3, 2, 2, 2]
WORKLOADS = {  # images in each study, beams, tokens
    "batch 1": ([2], 4, 64),
    "batch 8": (RAGGED, 4, 64),
    "batch 32": (RAGGED * 4, 4, 64),
    "1 image": ([1], 4, 64),
    "5 images": ([5], 4, 64),
    "20 tokens": ([2], 4, 20),
    "400 tokens": ([2], 4, 400),
    "greedy": ([2], 1, 64),
}


def generate(model, processor, studies, beams, tokens, **options):
    options |= {"min_new_tokens": tokens, "max_new_tokens": tokens, "suppress_tokens": SUPPRESSED}
    return model.generate(**processor(images=studies, device=model.device), num_beams=beams, **options)[:, -tokens:]


def row(name, baseline, models, processor, repeats):
    counts, beams, tokens = WORKLOADS[name]
    batches = [make_studies(counts, seed) for seed in range(repeats + 1)]
    on_gpu = models[0].device.type == "cuda"
    warm_up = (batches[-1], beams, tokens) if on_gpu else (batches[-1][:1], beams, 2)
    baseline.generate(*warm_up, SUPPRESSED)
    base, expected = timed(lambda i: baseline.generate(batches[i], beams, tokens, SUPPRESSED), repeats)
    cells, same = [name, f"{base:.3g} s"], None
    for model in models:
        generate(model, processor, *warm_up)
        seconds, ids = timed(lambda i, model=model: generate(model, processor, batches[i], beams, tokens), repeats)
        cells.append(f"{seconds:.3g} s, {base / seconds:.1f}x")
        same = same or f"{int((ids == expected).all(1).sum())}/{len(counts)}"
    return f"| {' | '.join(cells)} | {same} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--repeats", type=int, help="default: 5 on a GPU, 1 on a CPU")
    args = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False  # or the baseline would not give the published tokens
    model, processor = paper_model(args.device)
    models = [model, copy.deepcopy(model).bfloat16()]
    print("| workload | baseline | float32 | bfloat16 | float32 reports equal |\n|---|---|---|---|---|")
    for name in args.workloads:
        repeats = args.repeats or (1 if args.device == "cpu" else 5)
        print(row(name, Baseline(model, processor), models, processor, repeats), flush=True)


if __name__ == "__main__":
    main()
