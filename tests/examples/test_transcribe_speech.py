import numpy as np
import onnxruntime
import pytest
import soundfile
import tiny_decoders

from examples.transcribe_speech import (
    MOST_TOKENS,
    RATE,
    compile_decoder,
    decode,
    log_mel,
    main,
    read_audio,
)

END = 35
MARKS = ["endoftext", "startoftranscript", "en", "transcribe", "notimestamps"]
PROMPT = [36, 37, 38, 39]


def without_a_cache(folder, audio):
    """ONNX Runtime's tokens when it reads the whole text again at each step."""
    session = onnxruntime.InferenceSession(tiny_decoders.plain_whisper_decoder(folder / "w.onnx"))
    tokens = list(PROMPT)
    while tokens[-1] != END and len(tokens) < MOST_TOKENS:
        [logits] = session.run(None, {"input_ids": [tokens], "encoder_hidden_states": audio})
        logits[..., PROMPT] = -np.inf
        tokens.append(int(logits[0, -1].argmax()))
    return [token for token in tokens if token < END]


def tone(hertz, rate, seconds=1):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(rate * seconds) / rate)


@pytest.mark.parametrize(
    "make_decoder", [tiny_decoders.plain_whisper_decoder, tiny_decoders.merged_whisper_decoder]
)
def test_decoding_gives_onnx_runtimes_tokens(make_decoder, tmp_path):
    decoder = compile_decoder(make_decoder(tmp_path / "decoder.onnx"), cache=False)
    assert bool(decoder.states) == (make_decoder is tiny_decoders.merged_whisper_decoder)
    for frames in (5, 30):
        audio = np.random.default_rng(frames).standard_normal((1, frames, 16), "f4")
        want = without_a_cache(tmp_path, audio)
        assert len(set(want)) > 5  # A model stuck on one token would hide a wrong cache.
        assert list(decode(decoder, audio, PROMPT, END)) == want


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype"),
    [("a.wav", 16000, 1, "PCM_16"), ("a.wav", 8000, 1, "FLOAT"), ("a.flac", 44100, 2, "PCM_24")],
)
def test_any_recording_reads_as_the_same_sound(name, rate, channels, subtype, tmp_path):
    soundfile.write(tmp_path / name, np.tile(tone(440, rate)[:, None], channels), rate, subtype)
    np.testing.assert_allclose(read_audio(tmp_path / name), tone(440, RATE), atol=1e-4)


# The scale has 15 mels below 1 kHz and 27 for each factor of 6.4 above, so 45.25 in all, and the
# centres of the bands are an 81st of that apart.
@pytest.mark.parametrize(("hertz", "band"), [(520, 13), (1000, 26), (6400, 74)])
def test_a_tone_is_loudest_in_its_band_and_silence_is_80_decibels_lower(hertz, band):
    features = log_mel(tone(hertz, RATE))
    assert (features.shape, features.dtype) == ((80, 3000), np.float32)
    assert features[:, 50].argmax() == band
    np.testing.assert_allclose(features[:, 110:], features.max() - 2, atol=1e-6)


@pytest.fixture
def files(tmp_path):
    special = {END + number: f"<|{mark}|>" for number, mark in enumerate(MARKS)}
    return [
        str(tiny_decoders.whisper_encoder(tmp_path / "encoder.onnx")),
        str(tiny_decoders.plain_whisper_decoder(tmp_path / "decoder.onnx")),
        str(tiny_decoders.tokenizer(tmp_path / "tokenizer.json", special)),
        str(tmp_path / "recording.wav"),
    ]


def test_the_command_prints_a_line_for_each_30_seconds(files, tmp_path, capsys):
    pieces = [tone(300, RATE, 30), tone(2000, RATE, 2)]
    soundfile.write(files[3], np.concatenate(pieces), RATE, "DOUBLE")
    main(files)
    encoder = onnxruntime.InferenceSession(files[0])
    audios = [encoder.run(None, {"input_features": log_mel(piece)[None]})[0] for piece in pieces]
    want = [" ".join(f"w{token}" for token in without_a_cache(tmp_path, each)) for each in audios]
    assert want[0] != want[1]
    assert capsys.readouterr().out.splitlines() == want


def test_an_unknown_language_is_named(files, capsys):
    with pytest.raises(SystemExit):
        main([*files, "--language", "klingon"])
    assert "tokenizer.json has no token <|klingon|>" in capsys.readouterr().err
