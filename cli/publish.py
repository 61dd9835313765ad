"""Make a model or a training checkpoint a complete Hub repository, or a Space."""

import argparse

from cxrmate.files.libraries import importing_torch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a folder, a Hub id or openi-small")
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--repo", metavar="ID", help="upload to this Hub repository")
    target.add_argument("--output", metavar="DIR", help="write to this new folder")
    parser.add_argument("--public", action="store_true", help="a new repository is otherwise private")
    parser.add_argument("--license", metavar="ID", help="the weights' licence (default: the one the model carries)")
    parser.add_argument("--any-image", action="store_true", help="take examples that are no upright chest X-ray")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--space", action="store_true", help="make a Space that runs the model's page and API")
    kind.add_argument(
        "--example",
        metavar="IMAGE",
        action="append",
        default=[],
        help="an image for the card's widget, uploaded as bare pixels; can be repeated (default: a public sample)",
    )


def run(args: argparse.Namespace) -> int:
    with importing_torch():
        from cxrmate.hub.publishing import upload_repository, write_repository
        from cxrmate.hub.space import upload_space, write_space

    options = {"license": args.license} | (
        {} if args.space else {"examples": args.example, "any_image": args.any_image}
    )
    if args.repo:
        print((upload_space if args.space else upload_repository)(args.model, args.repo, args.public, **options))
    else:
        (write_space if args.space else write_repository)(args.model, args.output, **options)
        print(args.output)
    return 0
