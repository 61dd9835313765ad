"""EAST: accelerate launch trainer/rl.py [--config RECIPE] --model MODEL --dataset DATA [--ARGUMENT VALUE ...]"""

from collections.abc import Sequence

from cxrmate.trainer.launching import launch


def main(argv: Sequence[str] | None = None) -> None:
    from cxrmate.trainer import arguments, east, running, starting, studies

    args = arguments.parse(arguments.RLArguments, argv)
    checkpoint = running.starting_point(args)
    train, validation = studies.load_datasets(args)
    model, processor = starting.starting_model(args, checkpoint, train, validation)
    trainer = east.EASTTrainer(model, processor, args, train_dataset=train, eval_dataset=validation)
    running.train(trainer, checkpoint)


if __name__ == "__main__":
    launch(main)
