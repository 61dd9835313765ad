"""Teacher forcing: accelerate launch trainer/sft.py [--config RECIPE] --dataset DATA [--ARGUMENT VALUE ...]"""

from collections.abc import Sequence

from cxrmate.trainer.launching import launch


def main(argv: Sequence[str] | None = None) -> None:
    from cxrmate.trainer import arguments, running, starting, studies, teacher_forcing

    args = arguments.parse(arguments.SFTArguments, argv)
    checkpoint = running.starting_point(args)
    train, validation = studies.load_datasets(args)
    model, processor = starting.starting_model(args, checkpoint, train, validation)
    trainer = teacher_forcing.TeacherForcingTrainer(
        model, processor, args, train_dataset=train, eval_dataset=validation
    )
    running.train(trainer, checkpoint)


if __name__ == "__main__":
    launch(main)
