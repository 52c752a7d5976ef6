from itertools import islice

import numpy as np
import onnxruntime
import pytest
import tiny_decoders

import graphweld
from examples.generate_text import generate, main


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_decoders.language_model(tmp_path_factory.mktemp("decoder") / "model.onnx")


@pytest.fixture(scope="module")
def program(model):
    return graphweld.compile(model, cache=False)


def without_a_cache(model, prompt, count):
    """ONNX Runtime's tokens when it reads the whole text again at each step."""
    session = onnxruntime.InferenceSession(model)
    tokens = list(prompt)
    for _ in range(count):
        feeds = {
            "input_ids": [tokens],
            "attention_mask": np.ones_like([tokens]),
            "position_ids": np.arange(len(tokens))[None],
            "past_key_values.0.key": np.empty((1, 2, 0, 8), "f4"),
            "past_key_values.0.value": np.empty((1, 2, 0, 8), "f4"),
        }
        tokens.append(int(session.run(["logits"], feeds)[0][0, -1].argmax()))
    return tokens[len(prompt) :]


@pytest.mark.parametrize("length", [1, 2, 19])
def test_one_program_gives_the_tokens_of_decoding_without_a_cache(model, program, length):
    prompt = np.random.default_rng(length).integers(tiny_decoders.WORDS, size=length).tolist()
    want = without_a_cache(model, prompt, 40)
    assert len(set(want)) > 10  # A model stuck on one token would hide a wrong cache.
    assert list(islice(generate(program, prompt), 40)) == want


def test_the_command_prints_the_text_up_to_a_special_token(model, tmp_path, capsys):
    tokens = without_a_cache(model, [3, 5], 40)
    end = [token for token in dict.fromkeys(tokens) if token not in (3, 5)][5]
    tokenizer = tiny_decoders.tokenizer(tmp_path / "tokenizer.json", {end: "<|endoftext|>"})
    main([str(model), str(tokenizer), "w3 w5"])
    want = [3, 5, *tokens[: tokens.index(end)]]
    assert capsys.readouterr().out.split() == [f"w{token}" for token in want]


@pytest.mark.parametrize(
    ("make_model", "prompt", "message"),
    [
        (tiny_decoders.language_model, "", "the prompt is empty"),
        (tiny_decoders.plain_whisper_decoder, "w1", "model.onnx takes no KV cache"),
    ],
)
def test_the_command_refuses_what_it_cannot_continue(make_model, prompt, message, tmp_path, capsys):
    files = [make_model(tmp_path / "model.onnx"), tiny_decoders.tokenizer(tmp_path / "t.json", {})]
    with pytest.raises(SystemExit):
        main([*map(str, files), prompt])
    assert message in capsys.readouterr().err
