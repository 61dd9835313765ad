"""How often `cxrmate.locate` points into the boxes that radiologists drew on NIH's images, and what it costs."""

import argparse
import random
import time
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import numpy as np

import cxrmate
from cxrmate.files.tables import read_rows
from cxrmate.inference import locating

SENTENCES = {
    "Atelectasis": "There is atelectasis.",
    "Cardiomegaly": "The heart is enlarged.",
    "Effusion": "There is a pleural effusion.",
    "Infiltrate": "There is an infiltrate.",
    "Mass": "There is a mass.",
    "Nodule": "There is a nodule.",
    "Pneumonia": "There is pneumonia.",
    "Pneumothorax": "There is a pneumothorax.",
}
MIDLINE = 0.5
TIMED_STUDIES = 12


@dataclass(frozen=True)
class Box:
    image: Path
    split: str
    label: str
    left: float
    top: float
    right: float
    bottom: float

    def holds(self, x, y):
        return (self.left <= x) & (x <= self.right) & (self.top <= y) & (y <= self.bottom)

    @property
    def centre(self):
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def in_one_lung(self):
        return self.label != "Cardiomegaly" and not self.left <= MIDLINE <= self.right


def read_boxes(folder):
    studies = {row["study_id"]: row for _, row in read_rows(folder / "labels.csv", ["study_id", "image", "split"])}
    for _, row in read_rows(folder / "boxes.csv", ["study_id", "label"]):
        study, (x, y, width, height) = studies[row["study_id"]], (float(row[n]) for n in ("x", "y", "width", "height"))
        yield Box(folder / study["image"], study["split"], row["label"], x, y, x + width, y + height)


def usual_place(boxes):
    """The point that the most of `boxes` hold."""
    x, y = (axis.ravel() for axis in np.meshgrid(*[np.linspace(0, 1, 101)] * 2))
    best = sum(box.holds(x, y).astype(int) for box in boxes).argmax()
    return x[best], y[best]


class Lungs:
    """NIH has no outlines. A lung is its side of the rectangle round the centres of the one-lung training boxes."""

    def __init__(self, training):
        centres = np.array([box.centre for box in training if box.in_one_lung])
        self.least, self.most = centres.min(0), centres.max(0)

    def holds(self, box, point):
        is_inside = np.all(self.least <= point) and np.all(point <= self.most)
        return bool(is_inside and (point[0] < MIDLINE) == (box.right < MIDLINE))


def print_row(name, boxes, points, lungs):
    """`points` has a list for each box, over which its score is averaged."""
    pairs = [(box, guesses) for box, guesses in zip(boxes, points, strict=True) if guesses]
    in_lung = [fmean(lungs.holds(box, point) for point in guesses) for box, guesses in pairs if box.in_one_lung]
    in_box = [fmean(box.holds(*point) for point in guesses) for box, guesses in pairs]
    cells = [f"{fmean(hits):.0%} ± {196 * np.std(hits) / len(hits) ** 0.5:.0f}" for hits in (in_lung, in_box)]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def print_method(boxes, model, lungs):
    entries = [cxrmate.locate(box.image, SENTENCES[box.label], model)[0] for box in boxes]
    peaks = [(entry["x"], entry["y"]) for entry in entries]
    others = [
        [
            peak
            for other, peak in zip(boxes, peaks, strict=True)
            if other.label == box.label and other.image != box.image
        ]
        for box in boxes
    ]
    print_row(", ".join(sorted({entry["method"] for entry in entries})), boxes, [[peak] for peak in peaks], lungs)
    print_row("control: that map of another study with the finding", boxes, others, lungs)


def print_cost(images, model):
    def write(image, **settings):
        return next(cxrmate.generate(image, model, any_image=True, workers=1, **settings))

    records = {image: write(image) for image in images}
    for name, work in {
        "writing a report": write,
        "writing it with `locate`": lambda image: write(image, locate=True),
        "`cxrmate.locate` alone, on all of its sentences": lambda image: cxrmate.locate(image, records[image], model),
    }.items():
        start = time.process_time()
        for image in images:
            work(image)
        print(f"| {name} | {1000 * (time.process_time() - start) / len(images):.0f} ms |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nih", type=Path, help="a folder with labels.csv and boxes.csv, as in docs/locating.md")
    parser.add_argument("--model", default="openi-small")
    parser.add_argument("--split", default="validation", help="choose methods on train")
    parser.add_argument("--sample", type=int, help="only this many boxes")
    args = parser.parse_args()
    every = list(read_boxes(args.nih))
    training, boxes = ([box for box in every if box.split == split] for split in ("train", args.split))
    boxes = random.Random(0).sample(boxes, args.sample or len(boxes))
    model, lungs = cxrmate.load(args.model), Lungs(training)

    print(f"| peak | in the lung, of {sum(box.in_one_lung for box in boxes)} | in the box, of {len(boxes)} |")
    unread = patch.multiple(locating, label_report=lambda text: {}, LEAST_GAIN=np.inf)  # as for any other sentence
    for reading in [nullcontext(), unread] if model[0].config.finding_labels else [nullcontext()]:
        with reading:
            print_method(boxes, model, lungs)
    usual = {label: usual_place([box for box in training if box.label == label]) for label in SENTENCES}
    print_row("control: the finding's usual place", boxes, [[usual[box.label]] for box in boxes], lungs)
    print("\n| one image | CPU time |")
    print_cost([box.image for box in boxes[:TIMED_STUDIES]], model)


if __name__ == "__main__":
    main()
