"""How fast a labs model reads: a PubTator file's documents, then single notes of up to 1 MB made from them."""

import argparse
import time

from cxrmate import labs


def seconds(model, texts):
    start = time.perf_counter()
    for text in texts:
        model.extract(text)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--model")
    parser.add_argument("--dtype")
    parser.add_argument("--sizes", type=int, nargs="*", default=[10**4, 10**5, 10**6], help="in characters")
    args = parser.parse_args()
    model, texts = labs.load(args.model, dtype=args.dtype), [document.text for document in labs.read(args.data)]
    length = sum(map(len, texts)) // len(texts)
    print(f"{len(texts) / seconds(model, texts):.1f} documents a second, of {length} characters")
    notes = {"prose": " ".join(texts), "one list of results": "Hb 9,6 g/dl, PCR negativa, ", "one word": "a"}
    for name, text in notes.items() if args.sizes else ():
        times = (f"{size:,}: {seconds(model, [(text * (size // len(text) + 1))[:size]]):.3f} s" for size in args.sizes)
        print(f"{name}: {'; '.join(times)}")


if __name__ == "__main__":
    main()
