"""Teacher forcing: accelerate launch trainer/sft.py [--config RECIPE] --dataset DATA [--ARGUMENT VALUE ...]"""

from collections.abc import Sequence

from cxrmate.files.libraries import importing_torch
from cxrmate.trainer.launching import launch


def main(argv: Sequence[str] | None = None) -> None:
    with importing_torch():
        from cxrmate.trainer import arguments, parsing, running, teacher_forcing

    running.run(teacher_forcing.TeacherForcingTrainer, parsing.parse(arguments.SFTArguments, argv))


if __name__ == "__main__":
    launch(main)
