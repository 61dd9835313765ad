"""16 samples against one beam search, at the paper's size: two images and 64 tokens, from the images to the text."""

from paper_model import SUPPRESSED, make_studies, paper_model, timed

from cxrmate.inference.reporter import Reporter
from cxrmate.inference.settings import Settings

TOKENS = 64
MODES = {
    "beam search": {},
    "16 samples, with their agreement and consensus": {"agreement": True, "consensus": "findings-f1", "samples": 16},
    "beam search and the agreement of 16 samples": {"agreement": True, "samples": 16},
}

model, processor = paper_model()
model.eval().generation_config.update(suppress_tokens=SUPPRESSED, min_new_tokens=TOKENS)
base = None
for name, settings in MODES.items():
    reporter = Reporter(model, processor, Settings(max_new_tokens=TOKENS, **settings))
    reporter.write(make_studies([2], 9))
    seconds, [record] = timed(lambda seed, reporter=reporter: reporter.write(make_studies([2], seed)), 3)
    assert record["truncated"], record
    base = base or seconds
    print(f"| {name} | {seconds:.2f} s | {seconds / base:.2f} |")
