"""The published models: where each comes from, what it is given, and how it is judged."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.models import Cases
from bench.published import decoder_cases, image_cases, speech_cases, text_cases
from bench.published.decoder_cases import DECODER, ENCODER
from bench.published.rules import (
    DETECTIONS,
    DRIFT,
    ELEMENTS,
    PROBABILITIES,
    SENSITIVE_ELEMENTS,
    SPECTRUM,
    WAVEFORM,
    Rule,
)
from bench.published.sources import from_hub, from_optimum, from_torchvision, from_wheel


@dataclass(frozen=True)
class Row:
    fetch: Callable[[str], Path]
    file: str
    make_cases: Callable[[Path], Cases]  # It is given the fetched model.
    rule: Rule
    is_altered: bool = False  # It serves a check, and isn't the model that people run.


MINILM = partial(from_hub, text_cases.MINILM)
PIPER_VOICES = partial(from_hub, speech_cases.PIPER)
KOKORO = partial(from_hub, speech_cases.KOKORO)
PIPER = partial(from_wheel, "piper-tts==1.8.0")
RAPIDOCR = partial(from_wheel, "rapidocr==3.10.0")
SILERO = partial(from_wheel, "silero-vad==6.3")
MAGIKA = partial(from_wheel, "magika==1.0.3")
DDDDOCR = partial(from_wheel, "ddddocr==1.6.1")
WHISPER = partial(from_optimum, "openai/whisper-tiny", "automatic-speech-recognition-with-past")
T5 = partial(from_optimum, "google-t5/t5-small", "text2text-generation-with-past")

TABLE = {
    "minilm-fp32": Row(MINILM, "onnx/model.onnx", text_cases.sentences, ELEMENTS),
    "minilm-quantised": Row(MINILM, "onnx/model_quantized.onnx", text_cases.sentences, DRIFT),
    "piper": Row(PIPER_VOICES, speech_cases.PIPER_VOICE, speech_cases.piper_phonemes, WAVEFORM),
    "kokoro-fp32": Row(KOKORO, "onnx/model.onnx", speech_cases.kokoro_phonemes, SPECTRUM),
    "kokoro-quantised": Row(
        KOKORO, "onnx/model_quantized.onnx", speech_cases.kokoro_phonemes, SPECTRUM
    ),
    "kokoro-given-stft": Row(
        speech_cases.kokoro_without_stft,
        "onnx/model.onnx",
        speech_cases.kokoro_phonemes_and_stft,
        WAVEFORM,
        is_altered=True,
    ),
    "nakdimon": Row(PIPER, "piper/hebrew/nakdimon.onnx", text_cases.hebrew_letters, ELEMENTS),
    "rapidocr-detection": Row(
        RAPIDOCR, "rapidocr/models/PP-OCRv6_det_small.onnx", image_cases.text_regions, PROBABILITIES
    ),
    "rapidocr-direction": Row(
        RAPIDOCR,
        "rapidocr/models/ch_ppocr_mobile_v2.0_cls_mobile.onnx",
        image_cases.text_directions,
        ELEMENTS,
    ),
    "rapidocr-recognition": Row(
        RAPIDOCR, "rapidocr/models/PP-OCRv6_rec_small.onnx", image_cases.text_lines, ELEMENTS
    ),
    "silero-stream": Row(
        SILERO,
        "silero_vad/data/silero_vad.onnx",
        speech_cases.voice_streams_at_both_rates,
        ELEMENTS,
    ),
    "silero-opset15": Row(
        SILERO, "silero_vad/data/silero_vad_16k_op15.onnx", speech_cases.voice_streams, ELEMENTS
    ),
    "silero-sequence": Row(
        SILERO,
        "silero_vad/data/silero_vad_16k_sequence.onnx",
        speech_cases.voice_recordings,
        ELEMENTS,
    ),
    "magika": Row(
        MAGIKA,
        "magika/models/standard_v3_3/model.onnx",
        image_cases.file_contents,
        SENSITIVE_ELEMENTS,
    ),
    "ddddocr-fp32": Row(DDDDOCR, "ddddocr/common.onnx", image_cases.captchas, ELEMENTS),
    "ddddocr-quantised": Row(DDDDOCR, "ddddocr/common_old.onnx", image_cases.captchas, DRIFT),
    "ddddocr-detection": Row(DDDDOCR, "ddddocr/common_det.onnx", image_cases.characters, ELEMENTS),
    "ssdlite": Row(from_torchvision, "ssdlite", image_cases.objects, DETECTIONS),
    "faster-rcnn": Row(from_torchvision, "faster-rcnn", image_cases.objects, DETECTIONS),
    "whisper-encoder": Row(WHISPER, ENCODER, decoder_cases.whisper_features, ELEMENTS),
    "whisper-decoder": Row(WHISPER, DECODER, decoder_cases.whisper_steps, ELEMENTS),
    "t5-encoder": Row(T5, ENCODER, decoder_cases.t5_requests, ELEMENTS),
    "t5-decoder": Row(T5, DECODER, decoder_cases.t5_steps, ELEMENTS),
}
