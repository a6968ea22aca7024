"""Tokens a second of examples/gpt2.py and of transformers: python -m benchmarks.gpt2

Both decode greedily in f32, with a cache. A time covers the prompt, and reading the tokens back.
"""

import argparse
import time
from functools import partial

import cubelet as cb
from benchmarks.harness import OURS, WrongResult, in_turns, optional

gpt2 = optional("examples.gpt2")
torch, transformers = optional("torch"), optional("transformers")

PEER = "transformers"
PROMPT = [464, 2106, 286, 3783]  # "The history of science"


def reference_model(random_weights):
    if not random_weights:
        return transformers.GPT2LMHeadModel.from_pretrained(gpt2.MODEL, dtype=torch.float32)
    torch.manual_seed(0)
    # With the default range, the model would only ever repeat a few tokens.
    config = transformers.GPT2Config(n_layer=6, initializer_range=0.05)
    return transformers.GPT2LMHeadModel(config)


def reference_tokens(model, count):
    prompt = torch.tensor([PROMPT], device=model.device)
    with torch.inference_mode():
        tokens = model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=count,
            do_sample=False,
            use_cache=True,
            eos_token_id=None,
        )
    return tokens[0, len(PROMPT) :].tolist()


def seconds_of(generate):
    start = time.perf_counter()
    generate()
    return time.perf_counter() - start


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--random-weights", action="store_true", help="download nothing")
    options = parser.parse_args(arguments)
    if not (gpt2 and torch and transformers):
        print(f"Skipped: the model comes from {PEER}, which needs PyTorch, and one is missing.")
        return

    device = cb.device(options.device)
    reference = reference_model(options.random_weights).eval()
    weights = {name: each.numpy() for name, each in reference.transformer.state_dict().items()}
    model = gpt2.GPT2(reference.config.to_dict(), weights, device)
    contenders = {
        OURS: partial(model.generate, PROMPT, options.tokens),
        PEER: partial(reference_tokens, reference.to(options.device), options.tokens),
    }
    ours, theirs = contenders[OURS](), contenders[PEER]()
    if ours != theirs:
        raise WrongResult(f"{OURS} chose {ours}, but {PEER} chose {theirs}")
    print(f"{device.description}; PyTorch {torch.__version__}, {PEER} {transformers.__version__}")
    print(f"All {len(ours)} tokens agree, of which {len(set(ours))} are distinct.")
    turns = {name: partial(seconds_of, generate) for name, generate in contenders.items()}
    seconds = in_turns(turns, options.rounds)
    for name, each in seconds.items():
        print(f"{name}: {options.tokens / each:.1f} tokens a second")
    print(f"Ratio: {seconds[PEER] / seconds[OURS]:.2f}")


if __name__ == "__main__":
    main()
