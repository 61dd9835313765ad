import random
from collections import Counter

import pytest
import torch
from transformers import GenerationConfig, GenerationMixin, LogitsProcessorList

from cxrmate.decoding.decoder import SharedPromptDecoder
from cxrmate.generation_cxrmate import seeded_draws

STOCK = {"logits_processor": LogitsProcessorList([lambda ids, scores: scores])}  # sends a call to transformers' loop
DECODERS = [
    *[{}] * 3,
    {"attention_bias": True, "mlp_bias": True},
    {"model_type": "qwen2", "max_position_embeddings": 2048, "tie_word_embeddings": True},
    {"rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 500.0}},
]


@pytest.fixture
def stock_calls(monkeypatch):
    calls, original = [], GenerationMixin.generate
    monkeypatch.setattr(GenerationMixin, "generate", lambda *a, **k: calls.append(k) or original(*a, **k))
    return calls


@pytest.fixture
def setup(make_model, make_image):
    model, processor = make_model()
    return model, processor, [[make_image(0)], [make_image(1), make_image(2)], [make_image(3)]]


@pytest.mark.parametrize("seed", range(40))
def test_the_same_tokens_as_transformers_loop(make_model, make_image, device, stock_calls, seed):
    rng = random.Random(seed)
    text_config = {"num_key_value_heads": rng.choice([2, 4])} | DECODERS[seed % len(DECODERS)]
    model, processor = make_model(seed, image_positions=rng.choice(["shared", "sequential"]), text_config=text_config)
    model.to(device)
    for _ in range(2):  # the second call finds the first one's packed weights and graphs
        studies = [[make_image(rng.randrange(999)) for _ in range(rng.randint(1, 3))] for _ in range(rng.randint(1, 5))]
        sections = [rng.choice(["both", "both", "findings", "impression"]) for _ in studies]
        prefix = [rng.choice([None, None, "The", "The heart is", " "]) for _ in studies]
        inputs = processor(images=studies, sections=sections, prefix=prefix).to(device)
        options = {"num_beams": 1 + seed % 5, "max_new_tokens": rng.choice([1, 7, 30, 30, 140])}
        options["min_new_tokens"] = rng.choice([0, 0, options["max_new_tokens"] // 2])
        options["suppress_tokens"] = rng.sample(range(12, 280), 20)
        if options["num_beams"] > 1:
            options["length_penalty"] = rng.choice([1.0, 1.0, 0.0, 2.0, -0.5])
            options["early_stopping"] = rng.choice([False, False, True, "never"])
            options["num_return_sequences"] = rng.randint(1, options["num_beams"])
        stock_calls.clear()
        ours = model.generate(**inputs, **options)
        assert not stock_calls
        assert ours.tolist() == model.generate(**inputs, **options, **STOCK).tolist()
        assert stock_calls


def test_the_random_models_exercise_sections_and_ends(make_model, make_image):
    """Without this, the test above could pass on reports that never reach [SEP] or [EOS]."""
    lengths = set()
    for seed in range(5):
        model, processor = make_model(seed)
        inputs = processor(images=[[make_image(index)] for index in range(4)])
        for row in model.generate(**inputs, max_new_tokens=140).tolist():
            lengths |= {(row.index(3), row.index(2))} if 2 in row else set()
    assert len(lengths) >= 8


@pytest.mark.parametrize(
    "options",
    [{"use_cache": False}, {"cache_implementation": "static", "disable_compile": True}, {"output_scores": True}],
    ids=str,
)
@pytest.mark.parametrize("beams", [1, 3])
def test_arguments_that_keep_the_tokens_reach_transformers(setup, stock_calls, options, beams):
    model, processor, studies = setup
    inputs = {**processor(images=studies), "num_beams": beams, "max_new_tokens": 20}
    expected = model.generate(**inputs)
    assert torch.equal(model.generate(**inputs, **options, return_dict_in_generate=True).sequences, expected)
    assert len(stock_calls) == 1


def test_an_uncovered_argument_is_never_ignored(setup):
    model, processor, studies = setup
    inputs = {**processor(images=studies[:1]), "max_new_tokens": 20}
    start = inputs["input_ids"].shape[1]
    first = int(model.generate(**inputs)[0, start])
    assert first not in model.generate(**inputs, bad_words_ids=[[first]])
    assert first not in model.generate(**inputs, generation_config=GenerationConfig(bad_words_ids=[[first]]))
    assert model.generate(**{**inputs, "max_new_tokens": 1}, forced_eos_token_id=2)[0, -1] == 2
    with pytest.raises(ValueError, match="num_baems"):
        model.generate(**inputs, num_baems=2)
    model.generation_config.bad_words_ids = [[first]]
    assert first not in model.generate(**inputs)


def test_max_length_counts_the_prompt(setup):
    model, processor, studies = setup
    inputs = processor(images=studies)
    assert model.generate(**inputs, max_length=12, suppress_tokens=[3]).shape[1] == 12


def test_a_sequence_past_the_limit_is_refused(setup):
    model, processor, studies = setup
    with pytest.raises(ValueError, match="limit of 2048"):
        model.generate(**processor(images=studies), max_new_tokens=2044)


@pytest.mark.parametrize("extra", [{}, STOCK], ids=["ours", "stock"])
@pytest.mark.parametrize("options", [{"num_beams": 1}, {"num_beams": 4}, {"do_sample": True}], ids=str)
def test_a_section_that_was_asked_for_is_never_empty(setup, options, extra):
    """This model would rather write markers and blanks than words."""
    model, processor, studies = setup
    model.model.source_embeddings.weight.data[:, 0] = 30
    model.lm_head.weight.data[:12, 0] = 9
    model.lm_head.weight.data[model.config.blank_token_ids[0], 0] = 0.8
    inputs = processor(images=studies, sections=["both", "findings", "impression"])
    reports = processor.decode_reports(model.generate(**inputs, **options, **extra))
    assert not any(report["truncated"] for report in reports)
    written = [(bool(report["findings"].strip()), bool(report["impression"].strip())) for report in reports]
    assert written == [(True, True), (True, False), (False, True)]


def test_a_cut_report_says_so_and_a_prefix_opens_it(setup):
    model, processor, studies = setup
    [report] = processor.decode_reports(
        model.generate(**processor(images=studies[:1], prefix="[SEP] x"), max_new_tokens=1)
    )
    assert report["truncated"]
    assert report["findings"].startswith("[SEP] x")


@pytest.mark.parametrize("options", [{"top_k": 5}, {"top_k": 0, "top_p": 0.6, "temperature": 0.7}], ids=str)
def test_samples_follow_transformers_distribution(setup, device, options):
    model, processor, studies = setup
    inputs = {**processor(images=studies[1:2]).to(device), "do_sample": True, "max_new_tokens": 1, **options}
    chances = (
        model.to(device).generate(**inputs, output_scores=True, return_dict_in_generate=True).scores[0][0].softmax(0)
    )
    torch.manual_seed(0)
    counts = Counter(
        token for _ in range(8) for token in model.generate(**inputs, num_return_sequences=500)[:, -1].tolist()
    )
    assert set(counts) <= set(chances.nonzero()[:, 0].tolist())
    assert max(abs(counts[token] / 4000 - chance) for token, chance in enumerate(chances.tolist())) < 0.03


def test_seeded_samples_do_not_depend_on_the_batch(setup, device):
    model, processor, studies = setup
    model.to(device)

    def sample(studies, draws):
        options = {"do_sample": True, "num_return_sequences": 3, "max_new_tokens": 90}
        return processor.decode_reports(model.generate(**processor(images=studies), draws=draws, **options))

    draws = seeded_draws([5, 6, 7], 3, 90)
    draws[:, 0] = 0
    together = sample(studies, draws)
    assert together == [report for row in range(3) for report in sample(studies[row : row + 1], draws[row : row + 1])]
    assert together[::3] == processor.decode_reports(
        model.generate(**processor(images=studies), num_beams=1, max_new_tokens=90)
    )
    assert len({report["findings"] for report in together}) > 6


def test_finished_studies_stop_costing_time(make_model, make_image, monkeypatch):
    model, processor = make_model(1)
    rows, step = [], SharedPromptDecoder.step
    monkeypatch.setattr(SharedPromptDecoder, "step", lambda self, x, *a: rows.append(len(x)) or step(self, x, *a))
    inputs = processor(images=[[make_image(index)] for index in range(8)])
    new = model.generate(**inputs, num_beams=1, max_new_tokens=60)[:, inputs["input_ids"].shape[1] :]
    assert sum(rows) == (new != 4).sum() < new.numel()


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("options", [{"num_beams": 4}, {"do_sample": True, "num_return_sequences": 4}], ids=str)
def test_a_gpu_does_not_wait_for_the_host_at_each_token(setup, dtype, options):
    model, processor, studies = setup
    inputs = {**processor(images=studies).to("cuda"), **options, "suppress_tokens": [3]}
    model.to("cuda", dtype)

    def waits(tokens):
        model.generate(**inputs, max_new_tokens=tokens)
        torch.cuda.set_sync_debug_mode("warn")
        try:
            with pytest.warns(UserWarning, match="synchroniz") as caught:
                model.generate(**inputs, max_new_tokens=tokens)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        return len(caught)

    assert waits(64) - waits(16) <= 48 // 8
