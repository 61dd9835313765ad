"""trl's GRPOTrainer on a cxrmate model and reward: python trl_grpo.py MODEL MANIFEST OUTPUT"""

import os
import sys

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # trl's trainers otherwise report their use

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

import cxrmate
from cxrmate.data.manifest import read_manifest
from cxrmate.trainer.rewards import metric_reward


def main(name, manifest, output, **options):
    model, processor = cxrmate.load(name)
    rouge = metric_reward("rouge-l")

    def reward(completion_ids, reference, **_):
        """trl's own decoding would run the two sections together."""
        reports = processor.decode_reports(completion_ids)
        return rouge([f"{report['findings']} {report['impression']}" for report in reports], reference)

    rows = [
        {
            "images": [str(path) for path in study.images],
            "prompt": [{"role": "user", "content": ""}],
            "reference": f"{study.findings or ''} {study.impression or ''}",
        }
        for study in read_manifest(manifest, "train")
    ]
    args = GRPOConfig(output, num_generations=4, top_k=50, bf16=False, activation_checkpointing=False, **options)
    trainer = GRPOTrainer(model, reward, args, train_dataset=Dataset.from_list(rows), processing_class=processor)
    trainer.train()
    trainer.save_model()
    return trainer


if __name__ == "__main__":
    main(*sys.argv[1:])
