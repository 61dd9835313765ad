"""EAST: accelerate launch trainer/rl.py [--config RECIPE] --model MODEL --dataset DATA [--ARGUMENT VALUE ...]"""

from collections.abc import Sequence

from cxrmate.files.libraries import importing_torch
from cxrmate.trainer.launching import launch


def main(argv: Sequence[str] | None = None) -> None:
    with importing_torch():
        from cxrmate.hub.locating import DEFAULT_MODEL
        from cxrmate.trainer import arguments, east, parsing, running

    args = parsing.parse(arguments.RLArguments, argv)
    args.model = args.model or DEFAULT_MODEL
    running.run(east.EASTTrainer, args)


if __name__ == "__main__":
    launch(main)
