"""Saves each study's reference, beam-search report and samples, for agreement_quality.py."""

import argparse
import json
from pathlib import Path

import torch

import cxrmate
from cxrmate.data.manifest import read_manifest
from cxrmate.inference.sampling import draw_samples
from cxrmate.inference.settings import SAMPLES, TEMPERATURE, Settings

BATCH = 16


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest")
    parser.add_argument("split")
    parser.add_argument("output", type=Path)
    parser.add_argument("--model", default="openi-small")
    parser.add_argument("--samples", type=int, default=SAMPLES)
    parser.add_argument("--temperature", type=float, default=TEMPERATURE)
    args = parser.parse_args()
    settings = Settings(agreement=True, samples=args.samples, temperature=args.temperature)
    model, processor = cxrmate.load(args.model)
    studies = read_manifest(args.manifest, args.split)
    with args.output.open("w") as file:
        for start in range(0, len(studies), BATCH):
            batch = studies[start : start + BATCH]
            inputs = processor(images=[study.images for study in batch]).to(model.device)
            inputs["image_embeds"] = model.model.embed_images(inputs["input_ids"], inputs.pop("pixel_values"))
            reports = processor.decode_reports(model.generate(**inputs))
            drawn = draw_samples(model, processor, inputs, settings)
            for study, report, samples in zip(batch, reports, drawn, strict=True):
                reference = {"findings": study.findings, "impression": study.impression}
                print(json.dumps({"reference": reference, "report": report, "samples": samples}), file=file)


if __name__ == "__main__":
    main()
