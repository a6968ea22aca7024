"""The GPT-2 example against transformers."""

import numpy as np
import pytest

from support import ptx, tools
from support.device import Device

if problem := tools.missing("transformers"):
    pytest.skip(problem, allow_module_level=True)

import torch
import transformers

from examples import gpt2

PROMPT = [5, 99, 0, 64, 63]


def continuation(reference, prompt, count):
    """The greedy tokens, and the logits that each was chosen from."""
    tokens = list(prompt)
    with torch.inference_mode():
        for _ in range(count):
            logits = reference(torch.tensor([tokens])).logits[0]
            tokens.append(int(logits[-1].argmax()))
    return tokens[len(prompt) :], logits[len(prompt) - 1 :].numpy()


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    """PyTorch's threads spin while they wait, which is very slow beside other tests."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def tiny():
    """No size is a multiple of a plane, and the norms and biases are random too."""
    sizes = {"vocab_size": 101, "n_positions": 37, "n_embd": 12, "n_head": 3, "n_layer": 2}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    reference = transformers.GPT2LMHeadModel(config).eval()
    generator = torch.Generator().manual_seed(0)
    for name, parameter in reference.named_parameters():
        is_scale = "ln_" in name and name.endswith("weight")
        parameter.data.normal_(float(is_scale), 0.5, generator=generator)
    return reference


def ours(reference, device="cpu"):
    weights = {name: each.numpy() for name, each in reference.transformer.state_dict().items()}
    return gpt2.GPT2(reference.config.to_dict(), weights, device)


def test_a_tiny_model_agrees_on_every_device(device, tiny, monkeypatch):
    monkeypatch.setattr(gpt2, "ARGUMENT_BYTES", 64 * 12 * 4)  # two parts, as in the real model
    monkeypatch.setattr(gpt2, "STEPS_AHEAD", 3)
    model = ours(tiny, device.name)
    count = 2 if device.name == "check" else model.context - len(PROMPT)
    tokens, logits = continuation(tiny, PROMPT, count)
    assert len(set(tokens)) > min(count - 1, 3)
    assert model.generate(PROMPT, count) == tokens
    np.testing.assert_allclose(model.logits.numpy(), logits[-1], atol=2e-4)

    # What the first text left in the cache must not reach the second.
    tokens, logits = continuation(tiny, [100], 1)
    assert model.generate([100], 1) == tokens
    np.testing.assert_allclose(model.logits.numpy(), logits[-1], atol=2e-4)


def test_it_ends_at_the_stop_token_and_refuses_what_cannot_run(tiny):
    model = ours(tiny)
    tokens, _ = continuation(tiny, PROMPT, 8)
    assert model.generate(PROMPT, 30, stop=tokens[-1]) == tokens[: tokens.index(tokens[-1]) + 1]
    with pytest.raises(ValueError, match=r"5 tokens and 33 more do not fit .* context of 37"):
        model.generate(PROMPT, 33)
    for prompt, count in (([], 1), (PROMPT, 0)):
        with pytest.raises(ValueError, match="not empty, and ask for at least one token"):
            model.generate(prompt, count)
    with pytest.raises(ValueError, match="tokens must be from 0 to 100"):
        model.generate([101], 1)
    with pytest.raises(ValueError, match="activation_function is 'relu', but must be 'gelu_new'"):
        gpt2.GPT2({"activation_function": "relu"}, {}, "cpu")


def test_its_kernels_compile_for_cuda(tiny, monkeypatch):
    device = Device("cpu")
    for name in ("begin", "embed", "linear", "remember", "score", "mix", "advance"):
        monkeypatch.setattr(gpt2, name, device.watch(getattr(gpt2, name)))
    monkeypatch.setattr(tiny.config, "n_layer", 1)
    ours(tiny).generate(PROMPT, 1)
    codes = {compiled.code for compiled in device.compile_launches("sm_90")}
    assert len(codes) >= 10  # `linear` has four forms
    for code in codes:
        ptx.assemble(code, "sm_90")


def test_the_real_model_agrees(monkeypatch, capsys):
    reference = transformers.GPT2LMHeadModel.from_pretrained(gpt2.MODEL)
    tokenizer = transformers.AutoTokenizer.from_pretrained(gpt2.MODEL)
    text = "Zoë left 東京 🙂 because"
    prompt = tokenizer.encode(text)
    expected = reference.generate(
        torch.tensor([prompt]),
        max_new_tokens=12,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )
    loaded = gpt2.load(gpt2.MODEL, "cpu")
    monkeypatch.setattr(gpt2, "load", lambda *_: loaded)  # to see its logits afterwards
    gpt2.main([text, "--tokens", "12"])
    printed = capsys.readouterr().out
    assert printed.startswith(text) and printed == tokenizer.decode(expected.sequences[0]) + "\n"
    np.testing.assert_allclose(loaded[0].logits.numpy(), expected.logits[-1][0], atol=1e-3)
    with pytest.raises(SystemExit, match=r"1025 tokens and 40 more do not fit .* of 1024"):
        gpt2.main([" word" * 1025])


def test_a_model_may_come_from_a_folder(tiny, tmp_path):
    with pytest.raises(SystemExit, match="is not a folder"):
        gpt2.main(["--model", str(tmp_path / "absent")])
    tiny.save_pretrained(tmp_path)
    with pytest.raises(SystemExit, match=r"lacks tokenizer\.json"):
        gpt2.main(["--model", str(tmp_path)])
    vocabulary = {"a": 5, "b": 99}
    transformers.GPT2TokenizerFast(vocab=vocabulary, merges=[]).save_pretrained(tmp_path)
    model, tokenizer = gpt2.load(tmp_path, "cpu")
    assert model.generate(tokenizer.encode("ab").ids, 4) == continuation(tiny, [5, 99], 4)[0]
