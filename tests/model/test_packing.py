import copy
import gc
import pickle
import weakref
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from cxrmate.decoding.kernels import ONEDNN_OPERATIONS, fast_products
from cxrmate.decoding.search import _top
from cxrmate.encoders.uniformer import attend, attend_without_gradients


@pytest.fixture
def inputs(make_model, make_image):
    return make_model()[1](images=[[make_image(0), make_image(1)], [make_image(2)]])


def check(model, inputs):
    """Packed and plain layers agree. Gives the tokens."""
    pixels, options = inputs["pixel_values"], {"num_beams": 2, "max_new_tokens": 12}
    with torch.no_grad():
        tuned = model.model.encoder(pixels).embeds
    torch.testing.assert_close(tuned, model.model.encoder(pixels).embeds.detach(), atol=2e-4, rtol=0)
    tokens = model.generate(**inputs, **options)
    assert torch.equal(tokens, model.generate(**inputs, **options, use_cache=False))
    return tokens.tolist()


def train(model, inputs, _):
    optimizer = torch.optim.AdamW(model.train().parameters(), 0.05, fused=True)
    inputs = inputs.to(model.device)
    model(**inputs).logits.square().mean().backward()
    optimizer.step()
    model.eval()


def write_through_data(model, *_):
    model.lm_head.weight.data[40] *= 50
    model.lm_head.weight.data[41] = -model.lm_head.weight.data[40]
    model.model.encoder.backbone.blocks1[0].norm1.running_mean.data[3] += 1


def permute(dimension):
    def change(model, *_):
        for weight in (model.lm_head.weight, model.model.encoder.backbone.blocks3[0].mlp.fc1.weight):
            weight.data.copy_(weight.data.roll(8, dimension))

    return change


CHANGES = {
    "rows": permute(0),
    "columns": permute(1),
    "training": train,
    "load_state_dict": lambda model, _, other: model.load_state_dict(other.state_dict()),
    "assign": lambda model, _, other: model.load_state_dict(other.state_dict(), assign=True),
    "data": write_through_data,
    "to": lambda model, _, other: model.to(torch.float64).load_state_dict(other.state_dict()),
}


@pytest.mark.parametrize("change", CHANGES)
def test_packed_weights_never_go_stale(make_model, inputs, device, change):
    model = make_model()[0].to(device)
    before = check(model, inputs)
    CHANGES[change](model, inputs, make_model(1)[0].to(device))
    assert check(model, inputs) != before


@pytest.mark.parametrize("missing", [None, *ONEDNN_OPERATIONS])
def test_everything_runs_without_onednn(make_model, inputs, monkeypatch, missing):
    model = make_model()[0]
    before = check(model, inputs)
    if missing is None:
        monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    else:
        kept = {name: getattr(torch.ops.mkldnn, name) for name in ONEDNN_OPERATIONS if name != missing}
        monkeypatch.setattr(torch.ops, "mkldnn", SimpleNamespace(**kept))
    assert check(model, inputs) == before
    assert model.bfloat16().generate(**inputs, max_new_tokens=3).shape[1] == inputs["input_ids"].shape[1] + 3


@pytest.mark.parametrize("autocast", [False, True])
def test_bfloat16_writes_tokens_that_float32_finds_likely(make_model, inputs, device, autocast):
    model = make_model()[0].to(device)
    with torch.autocast(device, torch.bfloat16, autocast):
        ids = (model if autocast else copy.deepcopy(model).bfloat16()).generate(
            **inputs, num_beams=1, max_new_tokens=9, suppress_tokens=[3]
        )
    logits = model(ids, inputs["pixel_values"]).logits[:, -10:-1]
    assert (logits[..., 12:].amax(2) - logits.gather(2, ids[:, -9:, None])[..., 0]).mean() < 0.1


@pytest.mark.parametrize("home", ["mine", "transformers.integrations.bitnet"])
def test_adapters_and_hooks_are_not_bypassed(make_model, inputs, home):
    class Doubled(nn.Linear):
        __module__ = home

        def forward(self, x):
            return -2 * super().forward(x)

    model = make_model()[0]
    before = check(model, inputs)
    hook = model.lm_head.register_forward_hook(lambda _, __, logits: -logits)
    assert check(model, inputs) != before
    hook.remove()
    model.model.language_model.layers[0].mlp.down_proj.__class__ = Doubled
    model.model.encoder.backbone.blocks3[0].mlp.fc2.__class__ = Doubled
    assert check(model, inputs) != before


def test_packed_weights_are_not_saved_and_go_with_their_model(make_model, inputs):
    model = make_model()[0]
    size = len(pickle.dumps(model))
    model.generate(**inputs, max_new_tokens=2)
    assert len(pickle.dumps(model)) == size
    parts = weakref.ref(model.model.language_model), weakref.ref(model.model.encoder.backbone)
    del model
    gc.collect()
    assert [part() for part in parts] == [None, None]


def test_a_large_product_and_its_gradients_equal_torchs(make_model):
    model, x = make_model()[0], torch.randn(3, 50, 16, requires_grad=True)
    layer = model.model.encoder.backbone.blocks3[0].mlp.fc1
    with fast_products(model):
        ours = layer(x)
    theirs = layer(x)
    gradients = [torch.autograd.grad(y.square().mean(), [x, layer.weight, layer.bias]) for y in (ours, theirs)]
    torch.testing.assert_close((ours, gradients[0]), (theirs, gradients[1]))


@pytest.mark.parametrize("size", [7, 4800, 120000])
def test_the_blockwise_top_scores_are_torchs(size):
    scores = torch.randperm(3 * size, generator=torch.Generator().manual_seed(size)).view(3, size).float()
    scores[0, :5] += 1e6
    torch.testing.assert_close(tuple(_top(scores, 4)), tuple(scores.topk(4)), atol=0, rtol=0)


def test_attention_over_many_tokens_is_the_same_without_gradients():
    qkv = torch.randn(2, 300, 3 * 24, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(attend_without_gradients(qkv, 8), attend(qkv, 8))
