"""Continue a text with GPT-2, where every operation is a Cubelet kernel.

    pip install huggingface_hub safetensors tokenizers
    python examples/gpt2.py "The history of science" --tokens 40 --device cpu

A step reads one token, the prompt's too, and chooses the likeliest next one. The text and the
position live on the device, so one graph serves every step, and the host queues many at a time.
"""

import argparse
import json
import math
import sys
import time
from pathlib import Path

import huggingface_hub
import numpy as np
import safetensors.numpy
from tokenizers import Tokenizer

import cubelet as cb
from cubelet import ops

MODEL = "distilbert/distilgpt2"
FILES = ["config.json", "model.safetensors", "tokenizer.json"]
# What the kernels compute. A model's configuration may leave these out, but not change them.
SETTINGS = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}
ARGUMENT_BYTES = 128 << 20  # the most that every WebGPU device can bind
ROWS = 8  # of a matrix, for each cube
STEPS_AHEAD = 32  # queued between looks for the end of the text
UNKNOWN = -1


@cb.kernel
def begin(prompt, tokens, position):
    i = cb.index()
    tokens[i] = prompt[i] if i < len(prompt) else UNKNOWN
    if i == 0:
        position[()] = 0


@cb.kernel
def embed(tokens, position, words, first_word, places, x):
    """`words` is the part of the embedding that starts at `first_word`."""
    i, now = cb.index(), position[()]
    if 0 <= (word := tokens[now] - first_word) < len(words):
        x[i] = words[word, i] + places[now, i]


def plane_dot(a, b):
    """The units of a plane share a dot product, so that they read neighbouring elements."""
    return cb.plane.sum(sum(a[k] * b[k] for k in range(cb.UNIT_POS_IN_PLANE, len(a), cb.PLANE_DIM)))


def gelu(x):
    return 0.5 * x * (1 + cb.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


@cb.kernel
def linear(x, weight, bias, out, activation=None, residual: cb.Const[bool] = False):
    """A plane for each row. What is not asked for is not compiled."""
    row = cb.CUBE_POS * ROWS + cb.PLANE_POS
    if row < len(weight):
        y = plane_dot(weight[row], x)
        if cb.UNIT_POS_IN_PLANE == 0:
            y = y if bias is None else y + bias[row]
            y = y if activation is None else activation(y)
            out[row] = out[row] + y if residual else y


@cb.kernel
def remember(key_and_value, position, cache):
    i = cb.index()
    cache[i, position[()]] = key_and_value[i]


@cb.kernel
def score(query, keys, position, scores):
    head, then = cb.index(0), cb.index(1)
    depth = query.shape[1]
    if then <= position[()]:
        total = sum(query[head, k] * keys[head, k, then] for k in range(depth))
        scores[head, then] = total / cb.sqrt(float(depth))
    else:
        scores[head, then] = -math.inf


@cb.kernel
def mix(shares, values, position, out):
    row = cb.CUBE_POS * ROWS + cb.PLANE_POS
    if row < len(values):
        head = row // (len(values) // len(shares))
        y = plane_dot(values[row, : position[()] + 1], shares[head])
        if cb.UNIT_POS_IN_PLANE == 0:
            out[row] = y


@cb.kernel
def advance(best, tokens, position):
    position[()] += 1
    if tokens[position[()]] == UNKNOWN:
        tokens[position[()]] = best[()]


class GPT2:
    """`config` and `weights` are the contents of a model's config.json and model.safetensors."""

    def __init__(self, config, weights, device):
        for name, value in SETTINGS.items():
            if config.get(name, value) != value:
                raise ValueError(f"The model's {name} is {config[name]!r}, but must be {value!r}.")
        self.config, self.device, self.context = config, cb.device(device), config["n_positions"]
        self.weights = {}
        for name, array in weights.items():
            # Files hold a layer's matrices with a column for each output, and `linear` takes rows.
            array = np.ascontiguousarray(array.T if ".c_" in name else array, np.float32)
            self.weights[name.removeprefix("transformer.")] = cb.asarray(array, self.device)
        self.tokens = self.empty(self.context + 1, dtype=int)
        self.position = self.empty(dtype=int)
        self.logits = self.empty(config["vocab_size"])
        with cb.capture() as self.graph:
            self.step()

    def empty(self, *shape, dtype: type = float):
        return cb.empty(shape, dtype, self.device)

    def by_rows(self, kernel, rows):
        return kernel[math.ceil(rows / ROWS), ROWS * self.device.plane_dim]

    def norm(self, name, x):
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return ops.layer_norm(x, x.shape, weight, bias, self.config["layer_norm_epsilon"])

    def dense(self, name, x, activation=None, add_to=None):
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        out = self.empty(len(bias)) if add_to is None else add_to
        self.by_rows(linear, len(out))(x, weight, bias, out, activation, add_to is not None)
        return out

    def attend(self, query_key_value):
        width, heads, context = self.config["n_embd"], self.config["n_head"], self.context
        query, key_and_value = query_key_value[:width], query_key_value[width:]
        cache = self.empty(2 * width, context)  # the graph keeps it from step to step
        keys, values = cache[:width].reshape(heads, -1, context), cache[width:]
        scores, out = self.empty(heads, context), self.empty(width)
        remember.over(2 * width)(key_and_value, self.position, cache)
        score.over(scores.shape)(query.reshape(heads, -1), keys, self.position, scores)
        self.by_rows(mix, width)(ops.softmax(scores), values, self.position, out)
        return out

    def step(self):
        words, places = self.weights["wte.weight"], self.weights["wpe.weight"]
        x = self.empty(self.config["n_embd"])
        count = ARGUMENT_BYTES // (len(x) * x.dtype.itemsize) // 64 * 64
        parts = [slice(first, first + count) for first in range(0, len(words), count)]
        for part in parts:
            embed.over(len(x))(self.tokens, self.position, words[part], part.start, places, x)
        for layer in (f"h.{number}" for number in range(self.config["n_layer"])):
            y = self.attend(self.dense(f"{layer}.attn.c_attn", self.norm(f"{layer}.ln_1", x)))
            self.dense(f"{layer}.attn.c_proj", y, add_to=x)
            y = self.dense(f"{layer}.mlp.c_fc", self.norm(f"{layer}.ln_2", x), gelu)
            self.dense(f"{layer}.mlp.c_proj", y, add_to=x)
        x = self.norm("ln_f", x)
        for part in parts:
            self.by_rows(linear, len(words[part]))(x, words[part], None, self.logits[part])
        advance.over(1)(ops.argmax(self.logits), self.tokens, self.position)

    def generate(self, prompt, count, stop=None):
        """Up to `count` tokens, ending at the token `stop`. `logits` are then the last step's."""
        if not prompt or count < 1:
            raise ValueError("Give a prompt that is not empty, and ask for at least one token.")
        if len(prompt) + count > self.context:
            raise ValueError(
                f"The prompt's {len(prompt)} tokens and {count} more do not fit in the model's "
                f"context of {self.context}. Shorten the prompt, or ask for fewer tokens."
            )
        if not 0 <= min(prompt) <= max(prompt) < len(self.logits):
            raise ValueError(f"This model's tokens must be from 0 to {len(self.logits) - 1}.")
        uploaded = cb.asarray(np.array(prompt, np.int32), self.device)
        begin.over(len(self.tokens))(uploaded, self.tokens, self.position)
        for _ in prompt[1:]:
            self.graph.replay()
        new: list[int] = []
        while len(new) < count and stop not in new:
            steps = min(STEPS_AHEAD, count - len(new))
            for _ in range(steps):
                self.graph.replay()
            new = self.tokens.numpy()[len(prompt) :][: len(new) + steps].tolist()
        return new[: new.index(stop) + 1] if stop in new else new


def load(name, device):
    """The model and its tokenizer, from a folder or by their name on Hugging Face."""
    folder = Path(name)
    if not folder.is_dir():
        try:
            folder = Path(huggingface_hub.snapshot_download(name, allow_patterns=FILES))
        except (ValueError, OSError) as error:
            raise ValueError(f"{name} is not a folder, and cannot be fetched: {error}") from error
    if missing := [file for file in FILES if not (folder / file).is_file()]:
        raise ValueError(f"{name} lacks {', '.join(missing)}. Save it with `save_pretrained`.")
    config, weights, tokenizer = (folder / file for file in FILES)
    model = GPT2(json.loads(config.read_bytes()), safetensors.numpy.load_file(weights), device)
    return model, Tokenizer.from_file(str(tokenizer))


def main(arguments=None):
    parser = argparse.ArgumentParser(description="Continue a text with GPT-2.")
    parser.add_argument("prompt", nargs="?", default="The history of science")
    parser.add_argument("--tokens", type=int, default=40, help="the most to add (40)")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or webgpu (cpu)")
    parser.add_argument("--model", default=MODEL, help=f"a folder, or a name such as {MODEL}")
    options = parser.parse_args(arguments)
    try:
        options.prompt.encode()  # refuses bytes that the terminal could not decode
        model, tokenizer = load(options.model, cb.device(options.device))
        prompt = tokenizer.encode(options.prompt).ids
        start = time.perf_counter()
        new = model.generate(prompt, options.tokens, model.config.get("eos_token_id"))
    except (ValueError, OSError, cb.Error) as error:
        sys.exit(f"error: {error}")
    seconds = time.perf_counter() - start
    print(tokenizer.decode(prompt + new))
    print(f"{len(new)} tokens in {seconds:.2f} s on {model.device}", file=sys.stderr)


if __name__ == "__main__":
    main()
