"""trl's SFTTrainer on a cxrmate model: python trl_sft.py MODEL MANIFEST OUTPUT"""

import os
import sys

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # trl's trainers otherwise report their use

from datasets import Dataset
from trl import SFTConfig, SFTTrainer

import cxrmate
from cxrmate.data.manifest import read_manifest


def main(name, manifest, output, **options):
    model, processor = cxrmate.load(name)
    rows = [
        {
            "images": [str(path) for path in study.images],
            "prompt": [{"role": "user", "content": ""}],
            "completion": [
                {"role": "assistant", "content": f"{study.findings or '[NF]'}[SEP]{study.impression or '[NI]'}"}
            ],
        }
        for study in read_manifest(manifest, "train")
    ]
    args = SFTConfig(output, max_length=None, bf16=False, activation_checkpointing=False, **options)
    trainer = SFTTrainer(model, args, train_dataset=Dataset.from_list(rows), processing_class=processor)
    trainer.train()
    trainer.save_model()
    return trainer


if __name__ == "__main__":
    main(*sys.argv[1:])
