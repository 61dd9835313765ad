"""The figures of docs/labs.md that `cxrmate labs crossval` does not give. Times are CPU times."""

import argparse
import io
import sys
import textwrap
import time
from collections import Counter
from pathlib import Path

from cxrmate import labs

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "labs"))
import printout_generator as generator


def seconds(model, texts):
    """From text to JSON Lines."""
    start = time.process_time()
    labs.write(labs.extract([labs.Document(str(i), text) for i, text in enumerate(texts)], model), io.StringIO())
    return time.process_time() - start


def speed(model, args):
    """A PubTator file's documents, then single notes of up to 1 MB."""
    texts = [document.text for document in labs.read(args.data)]
    length = sum(map(len, texts)) // len(texts)
    print(f"{len(texts) / seconds(model, texts):.1f} documents a second, of {length} characters")
    notes = {
        "prose": " ".join(texts),
        "wrapped prose": textwrap.fill(" ".join(texts), 80),
        "one list of results": "Hb 9,6 g/dl, PCR negativa, ",
        "a printout": "Potassio\t5,9 *\tmmol/L\t3,5-5,1\n",
        "one word": "a",
    }
    for name, text in notes.items() if args.sizes else ():
        times = (f"{size:,}: {seconds(model, [(text * (size // len(text) + 1))[:size]]):.3f} s" for size in args.sizes)
        print(f"{name}: {'; '.join(times)}")


def printouts(model, args):
    """Rows of generated printouts."""
    suite, counts = generator.HELD_OUT if args.held_out else generator.DEVELOPMENT, Counter()
    for seed in range(args.count):
        text, expected = generator.printout(suite, seed)
        outcomes = generator.outcomes(text, expected, labs.measurements(labs.Document("", text, model.pairs(text))))
        counts.update(outcome for outcome, _ in outcomes)
        counts["rows"] += len(expected)
        for outcome, line in outcomes if args.show else ():
            if outcome != "right":
                print(f"{seed}: {outcome}: {line}")
    print(dict(counts))
    right = counts["right"] + counts["wrong comparator, range or flag"]
    print(f"{right / counts['rows']:.2%} of {counts['rows']} rows have the right name, value and unit")


def wrapping(model, args):
    """How many of a PubTator file's pairs change when its text is hard-wrapped."""
    texts = [" ".join(document.text.split()) for document in labs.read(args.data)]
    plain = [set(model.pairs(text)) for text in texts]
    for width in (40, 60, 80, 100):
        wrapped = (textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False) for text in texts)
        changed = sum(
            len(pairs.symmetric_difference(model.pairs(text))) for pairs, text in zip(plain, wrapped, strict=True)
        )
        print(f"at {width} columns, {changed} pairs come or go, of {sum(map(len, plain))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands, parsers = parser.add_subparsers(required=True), {}
    for action in (speed, printouts, wrapping):
        parsers[action] = commands.add_parser(action.__name__, help=action.__doc__)
        parsers[action].set_defaults(action=action)
        parsers[action].add_argument("--model")
        parsers[action].add_argument("--dtype")
    parsers[speed].add_argument("data")
    parsers[speed].add_argument("--sizes", type=int, nargs="*", default=[10**4, 10**5, 10**6], help="in characters")
    parsers[wrapping].add_argument("data")
    parsers[printouts].add_argument("--held-out", action="store_true", help="only to report")
    parsers[printouts].add_argument("--count", type=int, default=1000)
    parsers[printouts].add_argument("--show", action="store_true", help="print each line that is read wrongly")
    args = parser.parse_args()
    args.action(labs.load(args.model, dtype=args.dtype), args)


if __name__ == "__main__":
    main()
