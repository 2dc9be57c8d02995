"""The classifier: DeBERTa-v3-base, trained to say whether a claim follows from a text.

The network is written out here and filled with the published weights, rounded to integers. That halves the
time, and moves the log-odds by about 0.5.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import numpy_helper, parser
from safetensors import safe_open
from tokenizers import Tokenizer

from headwater.inference.embedded.runtime import open_session

Floats = NDArray[np.float32]

_LAYERS, _HEADS, _WIDTH = 12, 12, 768
# Up to this distance each has a position vector of its own. Longer ones would need the model's buckets.
_MAX_TOKENS = 128
_MAX_CLAIM_TOKENS = 48
_EPSILON = 1e-7

_DENSE = {
    "query": "attention.self.query_proj",
    "key": "attention.self.key_proj",
    "value": "attention.self.value_proj",
    "mix": "attention.output.dense",
    "widen": "intermediate.dense",
    "narrow": "output.dense",
}
_NORMS = {"first_norm": "attention.output.LayerNorm", "second_norm": "output.LayerNorm"}


def _dense(name: str, of: str) -> str:
    """Each token is scaled by itself before it is rounded: a few have values that would drown the rest."""
    return f"""
    {name}_sizes = Abs({of})
    {name}_size = ReduceMax({name}_sizes, last_axis)
    {name}_in = Div({of}, {name}_size)
    {name}_out = com.microsoft.DynamicQuantizeMatMul({name}_in, {name}_weight, {name}_scale)
    {name}_product = Mul({name}_out, {name}_size)
    {name}_flat = Add({name}_product, {name}_bias)"""


# Attention has three terms: word to word, word to position, and position to word.
_LAYER = f"""
<ir_version: 10, opset_import: ["": 20, "com.microsoft": 1]>
layer (float[n, {_WIDTH}] x, int64[{_HEADS}, n, n] ahead, int64[{_HEADS}, n, n] behind)
=> (float[n, {_WIDTH}] y)
<int64[3] by_head = {{-1, {_HEADS}, 64}}, int64[2] joined = {{-1, {_WIDTH}}},
 int64[1] last_axis = {{-1}}, float scale = {{{192**-0.5}}}>
{{
    {_dense("query", "x")}
    {_dense("key", "x")}
    {_dense("value", "x")}
    query_split = Reshape(query_flat, by_head)
    key_split = Reshape(key_flat, by_head)
    value_split = Reshape(value_flat, by_head)
    query = Transpose<perm=[1, 0, 2]>(query_split)
    key = Transpose<perm=[1, 0, 2]>(key_split)
    value = Transpose<perm=[1, 0, 2]>(value_split)
    key_turned = Transpose<perm=[0, 2, 1]>(key)
    word_word = MatMul(query, key_turned)
    word_any = MatMul(query, position_key)
    word_position = GatherElements<axis=2>(word_any, ahead)
    any_word = MatMul(key, position_query)
    position_word_turned = GatherElements<axis=2>(any_word, behind)
    position_word = Transpose<perm=[0, 2, 1]>(position_word_turned)
    terms = Sum(word_word, word_position, position_word)
    scores = Mul(terms, scale)
    attention = Softmax(scores)
    heard = MatMul(attention, value)
    heard_split = Transpose<perm=[1, 0, 2]>(heard)
    heard_flat = Reshape(heard_split, joined)
    {_dense("mix", "heard_flat")}
    first_sum = Add(mix_flat, x)
    middle = LayerNormalization<epsilon={_EPSILON}>(first_sum, first_norm_weight, first_norm_bias)
    {_dense("widen", "middle")}
    active = Gelu(widen_flat)
    {_dense("narrow", "active")}
    second_sum = Add(narrow_flat, middle)
    y = LayerNormalization<epsilon={_EPSILON}>(second_sum, second_norm_weight, second_norm_bias)
}}
"""


class Network:
    def __init__(self, tokenizer_file: Path, weights_file: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(tokenizer_file)).compile()
        self._file: Any = safe_open(weights_file, "numpy")
        table = self._weight("deberta.encoder.rel_embeddings.weight")
        middle = len(table) // 2
        near = table[middle - _MAX_TOKENS : middle + _MAX_TOKENS]
        positions = self._normalise(near, "deberta.encoder.LayerNorm")
        self._layers = [self._layer(f"deberta.encoder.layer.{n}", positions) for n in range(_LAYERS)]
        # Opening the file again lets go of the pages that the layers were read from.
        self._file = safe_open(weights_file, "numpy")
        # The word table is half of the model. It stays on disk, and only the rows in use are read.
        self._words = self._file.get_slice("deberta.embeddings.word_embeddings.weight")

    def __call__(self, question: tuple[str, str]) -> float:
        """The log-odds that a claim follows from a text. The end of a long text is not read."""
        text, claim = (self._tokenizer.encode(part).ids for part in question)
        separator, claim = claim[-1], claim[1:-1][:_MAX_CLAIM_TOKENS]
        ids = [*text[:-1][: _MAX_TOKENS - len(claim) - 2], separator, *claim, separator]
        words = np.concatenate([self._words[id : id + 1] for id in ids]).astype(np.float32)
        x = self._normalise(words, "deberta.embeddings.LayerNorm")
        distance = np.subtract.outer(np.arange(len(ids)), np.arange(len(ids)))
        ahead, behind = (np.tile(_MAX_TOKENS + sign * distance, (_HEADS, 1, 1)) for sign in (1, -1))
        for layer in self._layers:
            (x,) = layer.run(None, {"x": x, "ahead": ahead, "behind": behind})
        pooled = self._apply(x[0], "pooler.dense")
        active = pooled * (1 + np.tanh(np.sqrt(2 / np.pi) * (pooled + 0.044715 * pooled**3))) / 2
        follows, does_not = self._apply(active, "classifier")
        return float(follows - does_not)

    def _layer(self, prefix: str, positions: Floats) -> Any:
        arrays: dict[str, NDArray[Any]] = {}
        for name, stored in _DENSE.items():
            weight = self._weight(f"{prefix}.{stored}.weight")
            # With a wider range, sums would overflow on x86 processors that lack VNNI.
            scale = np.abs(weight).max(axis=1) / 64
            arrays[f"{name}_weight"] = np.rint(weight.T / scale).astype(np.int8)
            arrays[f"{name}_scale"] = scale
        for name, stored in (_DENSE | _NORMS).items():
            arrays[f"{name}_bias"] = self._weight(f"{prefix}.{stored}.bias")
        for name, stored in _NORMS.items():
            arrays[f"{name}_weight"] = self._weight(f"{prefix}.{stored}.weight")
        for name in ("query", "key"):
            projected = self._apply(positions, f"{prefix}.{_DENSE[name]}")
            arrays[f"position_{name}"] = projected.reshape(len(positions), _HEADS, -1).transpose(1, 2, 0)
        model = parser.parse_model(_LAYER)
        model.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in arrays.items())
        return open_session(model.SerializeToString())

    def _weight(self, name: str) -> Floats:
        return np.asarray(self._file.get_tensor(name), dtype=np.float32)

    def _apply(self, x: Floats, name: str) -> Floats:
        return x @ self._weight(f"{name}.weight").T + self._weight(f"{name}.bias")

    def _normalise(self, x: Floats, name: str) -> Floats:
        standard = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + _EPSILON)
        return np.asarray(standard * self._weight(f"{name}.weight") + self._weight(f"{name}.bias"))
