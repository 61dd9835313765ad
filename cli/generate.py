"""Write reports for images, folders, zip archives, a DICOMDIR, a manifest or a prepared data set.

DICOM files form studies by StudyInstanceUID, a manifest lists its studies, and any other image is a study of its own.
The exit status is 0 if every study has a report, 3 if some have an error instead, and 1 if the run stopped.
"""

import argparse
import sys
import warnings
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from typing import TextIO

from cxrmate.cli.options import add_device_options, positive
from cxrmate.decoding.sections import SECTION_CHOICES
from cxrmate.files.libraries import importing_torch
from cxrmate.hub.locating import DEFAULT_MODEL
from cxrmate.inference.settings import SAMPLES, TEMPERATURE, Settings

SOME_FAILED = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="images, folders, zips, a DICOMDIR, a manifest or a prepared data set",
    )
    add("--model", default=DEFAULT_MODEL, help=f"a folder, a Hub id or {DEFAULT_MODEL} (the default)")
    add("--split", help="only this split of the manifest")
    add("--output", "-o", type=Path, metavar="FILE", help="a .jsonl or .csv file; run again to finish it")
    add("--json", action="store_true", help="print JSON Lines instead of readable reports")
    grouping = parser.add_mutually_exclusive_group()
    for flag, group, text in (
        ("--one-study", "all", "all the images are one study"),
        ("--study-per-folder", "folder", "the images in each folder are one study"),
    ):
        grouping.add_argument(flag, dest="group", action="store_const", const=group, default="auto", help=text)
    add("--agreement", action="store_true", help="give the share of sampled reports that state each finding")
    add("--locate", action="store_true", help="give where the model looked for each sentence that states a finding")
    add("--indication", metavar="TEXT", help="of an input that is one study, for a model that reads it")
    add("--prior-images", nargs="+", metavar="FILE", help="likewise, the patient's earlier study")
    add("--prior-report", metavar="TEXT", help="and its report")
    add("--present", nargs="*", metavar="NAME", help="write of exactly these findings, and not of those detected")
    add_decoding_options(parser)
    add("--workers", type=positive, metavar="N", help="threads that read images (default: one a core)")
    add_device_options(parser)


def add_decoding_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--any-image", action="store_true", help="do not refuse pictures that are no upright chest X-ray")
    add("--sections", choices=SECTION_CHOICES, default="both", help="what to write (default: both)")
    add("--num-beams", type=positive, metavar="N", help="1 is greedy (default: the model's, usually 4)")
    add("--max-new-tokens", type=positive, metavar="N", help="a report's length limit (default: the model's)")
    add("--sensitivity", type=float, metavar="S", help="detect this share of each finding, such as 0.9")
    add("--batch-size", type=positive, metavar="N", help="studies a batch (default: 16 on a CPU, 32 on a GPU)")
    add("--consensus", metavar="METRIC", help="no beams: take the sample closest to the others, by rouge-l for example")
    add("--samples", type=int, default=SAMPLES, metavar="N", help="for agreement and consensus (default: %(default)s)")
    add("--temperature", type=float, default=TEMPERATURE, metavar="T", help="of those samples (default: %(default)s)")


def decoding_settings(args: argparse.Namespace) -> Settings:
    return Settings(**{field.name: getattr(args, field.name) for field in fields(Settings) if field.name in args})


def run(args: argparse.Namespace) -> int:
    from cxrmate.inference.context import Context
    from cxrmate.inference.formatting import format_record, json_line
    from cxrmate.inference.grouping import describe_skipped, find_studies

    if args.output and args.output.suffix.lower() in (".xls", ".xlsx"):
        raise ValueError(f"{args.output}: the output is JSON Lines or CSV; end its name with .jsonl or .csv")
    warnings.filterwarnings("ignore", module="pydicom|PIL")  # they quote headers, which can name a patient
    warnings.filterwarnings("ignore", ".* was cut at", module="cxrmate")  # the record says so
    settings = decoding_settings(args)
    plan = find_studies(args.inputs, args.split, args.group)

    with importing_torch():  # after the input is known to be good, since it is slow
        from cxrmate.inference.job import Options, run_job

    context = Context(args.indication, args.prior_images, args.prior_report)
    options = Options(args.model, settings, args.device, args.dtype, args.batch_size, args.workers, context)
    render = json_line if args.json or args.output else lambda record: format_record(record) + "\n\n"
    with ExitStack() as stack:
        output: Path | TextIO = args.output or sys.stdout
        if str(output) in ("-", "/dev/stdout"):
            output = sys.stdout
        elif args.output and args.output.exists() and not args.output.is_file():  # a pipe or a device
            output = stack.enter_context(args.output.open("w"))
        outcome = run_job(plan, options, output, render)
    if outcome is None:
        return 0
    notes = [describe_skipped(plan.skipped)] if plan.skipped else []
    if args.output or outcome.failed:
        earlier = f", {outcome.kept} of them from an earlier run" if outcome.kept else ""
        notes.append(f"{len(plan.studies) - outcome.failed} of {len(plan.studies)} studies have a report{earlier}")
    if outcome.failed:
        notes.append(f"{outcome.failed} failed; their records give the file and the cause")
    for note in notes:
        print(f"cxrmate: {note}", file=sys.stderr)
    return SOME_FAILED if outcome.failed else 0
