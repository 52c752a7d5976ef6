"""One-layer decoders with seeded weights, and the inputs and outputs of published ones."""

import numpy as np
import onnx
from onnx import numpy_helper
from tokenizers import Tokenizer, models, pre_tokenizers

WORDS = 40
WIDTH = 16
HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
CONSTANTS = {
    "heads": [0, 0, 2, 8],
    "width": [0, 0, WIDTH],
    "zero": 0,
    "one": 1,
    "two": 2,
    "last": [1],
    "middle": [1, 2],
    "lowest": np.float32(-1e30),
}


def _project(source, weights, result):
    return f"""
        {result}_flat = MatMul({source}, {weights})
        {result}_split = Reshape({result}_flat, heads)
        {result} = Transpose<perm=[0, 2, 1, 3]>({result}_split)"""


def _attend(x, keys, values, result, allowed=None):
    masking = f"Where({allowed}, {result}_raw, lowest)" if allowed else f"Identity({result}_raw)"
    return f"""{_project(x, "query_weights", f"{result}_query")}
        {result}_keys = Transpose<perm=[0, 1, 3, 2]>({keys})
        {result}_raw = MatMul({result}_query, {result}_keys)
        {result}_scores = {masking}
        {result}_shares = Softmax({result}_scores)
        {result}_heads = MatMul({result}_shares, {values})
        {result}_tokens = Transpose<perm=[0, 2, 1, 3]>({result}_heads)
        {result}_joined = Reshape({result}_tokens, width)
        {result} = Add({x}, {result}_joined)"""


def _embed(positions):
    return f"""
        words = Gather(word_table, input_ids)
        places = Gather(place_table, {positions})
        x = Add(words, places)
        {_project("x", "key_weights", "keys")}
        {_project("x", "value_weights", "values")}"""


def _length(tensor, axis, result):
    return f"{result}_shape = Shape({tensor})\n{result} = Gather({result}_shape, {axis})"


def _save(path, text):
    model = onnx.parser.parse_model(HEADER + text)
    random = np.random.default_rng(1)
    shapes = {"word_table": (WORDS, WIDTH), "place_table": (448, WIDTH), "head": (WIDTH, WORDS)}
    shapes |= {f"{name}_weights": (WIDTH, WIDTH) for name in ("query", "key", "value")}
    shapes |= {"band_weights": (WIDTH, 80, 100)}
    weights = {name: 0.5 * random.standard_normal(shape, "f4") for name, shape in shapes.items()}
    for name, value in (weights | CONSTANTS).items():
        if name in text:
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    onnx.save(model, path)
    return path


def _cache(prefix, length):
    return ", ".join(f'float[batch, 2, {length}, 8] "{prefix}.{part}"' for part in ("key", "value"))


def language_model(path):
    return _save(
        path,
        f"""decoder (int64[batch, sequence] input_ids, int64[batch, total] attention_mask,
                     int64[batch, sequence] position_ids, {_cache("past_key_values.0", "past")})
            => (float[batch, sequence, {WORDS}] logits, {_cache("present.0", "total")}) {{
        {_embed("position_ids")}
        "present.0.key" = Concat<axis=2>("past_key_values.0.key", keys)
        "present.0.value" = Concat<axis=2>("past_key_values.0.value", values)
        counts = CumSum(attention_mask, one)
        columns = Unsqueeze(counts, middle)
        rows_of_heads = Unsqueeze(position_ids, middle)
        rows = Transpose<perm=[0, 1, 3, 2]>(rows_of_heads)
        ends = Add(rows, one)
        allowed = LessOrEqual(columns, ends)
        {_attend("x", '"present.0.key"', '"present.0.value"', "y", "allowed")}
        logits = MatMul(y, head) }}""",
    )


def _whisper_step(cached):
    """Defines `scores` and the four parts of the cache. A cached step leaves two of them empty."""
    own, audio = '"past_key_values.0.decoder.{}"', '"past_key_values.0.encoder.{}"'
    if cached:
        start = _length(own.format("key"), "two", "start")
        audio_keys, audio_values = audio.format("key"), audio.format("value")
        cache = f"""
            all_keys = Concat<axis=2>({own.format("key")}, keys)
            all_values = Concat<axis=2>({own.format("value")}, values)
            audio_keys = Constant<value=float[0, 2, 1, 8] {{}}>()
            audio_values = Constant<value=float[0, 2, 1, 8] {{}}>()"""
    else:
        start = "start = Identity(zero)"
        audio_keys, audio_values = "audio_keys", "audio_values"
        cache = f"""
            all_keys = Identity(keys)
            all_values = Identity(values)
            {_project("encoder_hidden_states", "key_weights", audio_keys)}
            {_project("encoder_hidden_states", "value_weights", audio_values)}"""
    return f"""{start}
        {_length("input_ids", "one", "count")}
        total = Add(start, count)
        positions = Range(start, total, one)
        {_embed("positions")}
        {cache}
        columns = Range(zero, total, one)
        rows = Unsqueeze(positions, last)
        allowed = LessOrEqual(columns, rows)
        {_attend("x", "all_keys", "all_values", "y", "allowed")}
        {_attend("y", audio_keys, audio_values, "z")}
        scores = MatMul(z, head)"""


AUDIO = f"float[batch, frames, {WIDTH}] encoder_hidden_states"
WHISPER_INPUTS = f"int64[batch, sequence] input_ids, {AUDIO}"
LOGITS = f"float[batch, sequence, {WORDS}] logits"


def plain_whisper_decoder(path):
    body = f"{_whisper_step(cached=False)} logits = Identity(scores)"
    return _save(path, f"decoder ({WHISPER_INPUTS}) => ({LOGITS}) {{ {body} }}")


def merged_whisper_decoder(path):
    results = "scores, all_keys, all_values, audio_keys, audio_values"
    present = [
        f'"present.0.{half}.{part}"' for half in ("decoder", "encoder") for part in ("key", "value")
    ]
    return _save(
        path,
        f"""decoder ({WHISPER_INPUTS}, {_cache("past_key_values.0.decoder", "past")},
                     {_cache("past_key_values.0.encoder", "heard")}, bool[1] use_cache_branch)
            => ({LOGITS}, {_cache("present.0.decoder", "total")},
                float[a, 2, b, 8] {present[2]}, float[a, 2, b, 8] {present[3]}) {{
        logits, {", ".join(present)} = If(use_cache_branch) <
            then_branch = later () => ({results}) {{ {_whisper_step(cached=True)} }},
            else_branch = first () => ({results}) {{ {_whisper_step(cached=False)} }}> }}""",
    )


def whisper_encoder(path):
    return _save(
        path,
        f"""encoder (float[batch, 80, 3000] input_features)
            => (float[batch, 30, {WIDTH}] last_hidden_state) {{
        sums = Conv<strides=[100]>(input_features, band_weights)
        states = Sin(sums)
        last_hidden_state = Transpose<perm=[0, 2, 1]>(states) }}""",
    )


def tokenizer(path, special, unknown=0):
    """Token n is the word `wn`, unless `special` gives it another spelling."""
    vocabulary = {special.get(token, f"w{token}"): token for token in range(WORDS)}
    result = Tokenizer(models.WordLevel(vocabulary, special.get(unknown, f"w{unknown}")))
    result.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    result.add_special_tokens(list(special.values()))
    result.save(str(path))
    return path
