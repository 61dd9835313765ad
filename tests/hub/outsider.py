"""Uses the published folder that it is run in, as someone without cxrmate would. Prints what it got, as JSON."""

import base64
import contextlib
import io
import json
import re
import sys
from pathlib import Path

sys.modules["cxrmate"] = None  # importing it now fails
sys.path.insert(0, ".")

import transformers  # noqa: E402
from handler import EndpointHandler  # noqa: E402
from PIL import Image, ImageOps  # noqa: E402
from transformers import AutoModel, AutoModelForImageTextToText, AutoProcessor, pipeline  # noqa: E402

folder, (first, second) = str(Path.cwd()), sys.argv[1:]
results = {"transformers": transformers.__version__}

processor = AutoProcessor.from_pretrained(folder, trust_remote_code=True)
inputs = processor(images=[[first], [first, second]], return_tensors="pt")
for auto in (AutoModel, AutoModelForImageTextToText):
    model = auto.from_pretrained(folder, trust_remote_code=True)
    results[auto.__name__] = processor.decode_reports(model.generate(**inputs))
results["tokens"] = model.generate(**inputs).tolist()
results["stock tokens"] = model.generate(**inputs, return_dict_in_generate=True).sequences.tolist()

ours = pipeline("cxr-report", folder, trust_remote_code=True)
results["pipeline"] = [ours(first), *ours([[first, second]])]
results["batched pipeline"] = ours([first, [first, second]], batch_size=2)

theirs = pipeline("image-text-to-text", folder, trust_remote_code=True)
options = {"max_new_tokens": model.generation_config.max_new_tokens, "return_full_text": False}
chat = [{"role": "user", "content": [{"type": "image", "image": Image.open(first)}, {"type": "text", "text": "Go."}]}]
results["image-text-to-text"] = [
    answer[0]["generated_text"]
    for answer in (theirs(text=chat, **options), theirs(Image.open(first), text="", **options))
]

handler, encoded = EndpointHandler(folder), [base64.b64encode(Path(p).read_bytes()).decode() for p in (first, second)]
results["handler"] = [handler({"inputs": Image.open(first)}), handler(json.loads(json.dumps({"inputs": encoded})))]
results["handler impression"] = handler({"inputs": encoded[0], "parameters": {"sections": "impression"}})
results["handler refusals"] = []
for request in ({"inputs": first}, {"inputs": encoded[0], "parameters": {"num_beams": 999}}, {}):
    try:
        handler(request)
    except ValueError as error:
        results["handler refusals"].append(str(error))

negative, visits = [ImageOps.invert(Image.open(first))], [Path(first).with_name(n).read_bytes() for n in ("1.1", "1.2")]
requests = [(negative, {}), (negative, {"any_image": True}), (visits, {}), (visits, {"one_study": True}), ([], {})]
for way, write in {
    "pipeline": lambda study, options: ours([study], **options)[0],
    "handler": lambda study, options: handler({"inputs": study, "parameters": options}),
}.items():
    results[f"{way} checks"] = []
    for request in requests:
        try:
            results[f"{way} checks"].append(write(*request))
        except ValueError as error:
            results[f"{way} checks"].append(str(error))

with contextlib.redirect_stdout(io.StringIO()) as printed:
    exec(re.search(r"```python\n(.*?)```", Path("README.md").read_text(), re.DOTALL)[1])
results["card"] = printed.getvalue()
print(json.dumps(results))
