"""Trains the picture check. README.md beside this file gives the commands."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from augmenting import augmented
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional as F

from cxrmate.imaging.check_network import CHEST_CLASSES, OTHER, VIEWS, CheckNetwork

CHESTS = {"nih_pa": 12, "nih_ap": 14, "nih_sick": 18, "frontal": 14, "lateral": 22}  # in each batch
DRAWN = {"part_of": 12, "limb": 9, "collage": 6, "scan": 4, "clouds": 5, "shapes": 4, "scene": 6, "page": 2}
OF_EACH_OTHER_KIND = 3
UPRIGHT = 0.45  # the share of chests left as they are; the rest are spread over all turns and polarities
SYMMETRIC = 4  # one in so many other pictures is made symmetric, as a pelvis or a skull is
REPORT_EVERY = 250


class Batches:
    def __init__(self, path: Path, kinds: list[str]) -> None:
        with np.load(path) as arrays:
            self.pictures = {name: torch.from_numpy(array)[:, None] for name, array in arrays.items()}
        self.others = {f"drawn/{kind}": count for kind, count in DRAWN.items()}
        self.others |= {f"other/{kind}": OF_EACH_OTHER_KIND for kind in kinds}

    def next(self) -> tuple[Tensor, Tensor]:
        """Pictures and their classes."""
        chests = torch.cat([self._some(f"chest/{kind}", count) for kind, count in CHESTS.items()])
        views = np.repeat([VIEWS.index(kind) if kind in VIEWS else 0 for kind in CHESTS], list(CHESTS.values()))
        others = torch.cat([self._some(name, count) for name, count in self.others.items()])
        others = others[torch.randperm(len(others))]
        half = others.shape[-1] // 2
        others[::SYMMETRIC, ..., half:] = others[::SYMMETRIC, ..., :half].flip(-1)
        pixels = torch.cat([chests, others])
        pixels = augmented(pixels, self._some("clutter", len(pixels)))

        changed = np.random.random(len(pixels)) > UPRIGHT
        negative, turns = (np.random.randint(count, size=len(pixels)) * changed for count in CHEST_CLASSES[:2])
        for index in np.flatnonzero(changed):
            turned = pixels[index].rot90(int(turns[index]), (1, 2))
            pixels[index] = 1 - turned if negative[index] else turned
        classes = np.full(len(pixels), OTHER)
        count = len(chests)
        classes[:count] = np.ravel_multi_index((negative[:count], turns[:count], views), CHEST_CLASSES)
        return pixels, torch.from_numpy(classes)

    def _some(self, name: str, count: int) -> Tensor:
        pictures = self.pictures[name]
        return pictures[torch.randint(len(pictures), (count,))] / 255


def save(network: CheckNetwork, path: Path) -> None:
    weights = {name: value.half() if value.dim() > 1 else value for name, value in network.state_dict().items()}
    save_file({name: value.contiguous() for name, value in weights.items()}, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, help="what shrink.py wrote")
    parser.add_argument("output", type=Path)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--stop", type=int, help="end at this step, before the rate has fallen")
    parser.add_argument("--rate", type=float, default=4e-3)
    parser.add_argument("--start", type=Path, help="weights to go on from")
    parser.add_argument("--kinds", nargs="*", default=[], help="the folders of not_chest/ to train on")
    options = parser.parse_args()
    torch.manual_seed(options.steps)
    np.random.seed(options.steps)

    batches, network = Batches(options.pictures, options.kinds), CheckNetwork()
    if options.start:
        network.load_state_dict(load_file(options.start))
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), options.rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, options.rate, options.steps, pct_start=0.05)
    losses = []
    last = options.stop or options.steps
    for step in range(1, last + 1):
        pixels, classes = batches.next()
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(pixels)
        loss = F.cross_entropy(logits.float(), classes, label_smoothing=0.01)  # a few films are stored turned
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % REPORT_EVERY == 0 or step == last:
            print(f"step {step}: loss {np.mean(losses[-REPORT_EVERY:]):.3f}, {time.process_time():.0f} s", flush=True)
            save(network, options.output)


if __name__ == "__main__":
    main()
