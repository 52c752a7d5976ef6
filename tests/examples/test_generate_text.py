import io
from itertools import islice, takewhile

import numpy as np
import onnxruntime
import pytest
import tiny_decoders

import graphweld
from examples import chat
from examples.generate_text import compile_decoder, generate, main


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_decoders.language_model(tmp_path_factory.mktemp("decoder") / "model.onnx")


@pytest.fixture(scope="module")
def program(model):
    return compile_decoder(model, cache=False)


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


def test_a_chat_goes_on_from_its_turns_until_they_are_undone(model, tmp_path, capsys, monkeypatch):
    start, end, unknown = 37, 38, 39
    path = tiny_decoders.tokenizer(tmp_path / "t.json", {start: chat.START, end: chat.END}, unknown)
    monkeypatch.setattr("sys.stdin", io.StringIO("w3 w5\nw7\n/undo\nw9\n"))
    with pytest.raises(EOFError):
        chat.main([str(model), str(path), "--tokens", "4"])

    def turn(history, question):
        asked = [*history, start, unknown, *question, end, start, unknown]
        answer = list(takewhile(lambda token: token != end, without_a_cache(model, asked, 4)))
        return [*asked, *answer, end], [f"w{token}" for token in answer if token != start]

    history, first = turn([start, *[unknown] * 6, end], [3, 5])
    want = [first, turn(history, [7])[1], turn(history, [9])[1]]
    got = [line.replace(chat.START, "").split() for line in capsys.readouterr().out.splitlines()]
    assert got == want


def test_the_command_refuses_what_it_cannot_continue(model, tmp_path, capsys):
    tokenizer = str(tiny_decoders.tokenizer(tmp_path / "t.json", {}))
    with pytest.raises(graphweld.Error, match="no input is named like 'past_key_values"):
        main([str(tiny_decoders.plain_whisper_decoder(tmp_path / "model.onnx")), tokenizer, "w1"])
    with pytest.raises(SystemExit):
        main([str(model), tokenizer, ""])
    assert "the prompt is empty" in capsys.readouterr().err
