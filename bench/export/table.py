"""The benchmark models. A row is a network and its variants; each becomes `<row>-<variant>`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from torch import nn

from bench.export import small, speech, text, unets, vision
from bench.export.exporters import Dynamo, Exporter, Published, TorchScript
from bench.export.networks import Network, Sizes


@dataclass(frozen=True)
class Row:
    name: str
    load: Callable[[], Network]
    variants: Mapping[str, Exporter]
    # Further inputs at other sizes, which each variant must leave dynamic.
    cases: Mapping[str, Sizes] = field(default_factory=dict)


TORCHSCRIPT: Mapping[str, Exporter] = {"torchscript": TorchScript()}
DYNAMO: Mapping[str, Exporter] = {"dynamo": Dynamo()}
BOTH_EXPORTERS = {**TORCHSCRIPT, **DYNAMO}

TOKEN_SIZES = ("batch", "sequence")
CACHE_SIZES = (*TOKEN_SIZES, "past", "total")
DECODE_STEPS = {f"decode{past}": Sizes(sequence=1, past=past) for past in (128, 2048)}


def _resnet50() -> Network:
    return vision.timm_classifier("resnet50.a1_in1k", 224)


def _bert_base() -> Network:
    return text.text_encoder("google-bert/bert-base-cased", ["last_hidden_state", "pooler_output"])


TABLE = [
    Row("resnet50", _resnet50, BOTH_EXPORTERS),
    Row(
        "resnet50",
        _resnet50,
        {"dynamic": TorchScript(dynamic=("batch", "height", "width"))},
        cases={"3x97x161": Sizes(batch=3, height=97, width=161)},
    ),
    Row("mobilenetv2", lambda: vision.random_torchvision("mobilenet_v2", 224), BOTH_EXPORTERS),
    Row("densenet121", lambda: vision.random_torchvision("densenet121", 224), TORCHSCRIPT),
    Row(
        "inceptionv3",
        lambda: vision.random_torchvision(
            "inception_v3", 299, aux_logits=False, init_weights=False
        ),
        TORCHSCRIPT,
    ),
    Row("inceptionv4", lambda: vision.random_timm("inception_v4", 299), TORCHSCRIPT),
    Row("resnext101", lambda: vision.random_torchvision("resnext101_64x4d", 224), TORCHSCRIPT),
    Row("dpn92", lambda: vision.random_timm("dpn92", 224), TORCHSCRIPT),
    Row("efficientnet-b0", lambda: vision.random_torchvision("efficientnet_b0", 224), TORCHSCRIPT),
    Row("convnext-t", lambda: vision.random_torchvision("convnext_tiny", 224), DYNAMO),
    Row("yolov5s", vision.random_yolo, TORCHSCRIPT),
    Row(
        "vit-b16",
        lambda: vision.transformers_classifier("google/vit-base-patch16-224", 224),
        TORCHSCRIPT,
    ),
    Row("bert-base", _bert_base, BOTH_EXPORTERS),
    Row(
        "bert-base",
        _bert_base,
        {"dynamic": TorchScript(dynamic=TOKEN_SIZES)},
        cases={"3x37": Sizes(batch=3, sequence=37)},
    ),
    Row("bert-large", text.random_bert_large, TORCHSCRIPT),
    Row("image-unet", unets.image_unet, TORCHSCRIPT),
    Row("diffusion-unet", unets.diffusion_unet, TORCHSCRIPT),
    Row(
        "minilm",
        lambda: text.text_encoder("sentence-transformers/all-MiniLM-L6-v2", ["last_hidden_state"]),
        {
            "published": Published("Xenova/all-MiniLM-L6-v2"),
            "torchscript": TorchScript(dynamic=TOKEN_SIZES),
            "dynamo": Dynamo(dynamic=TOKEN_SIZES),
        },
    ),
    Row(
        "distilgpt2",
        lambda: text.language_model("distilbert/distilgpt2"),
        {**BOTH_EXPORTERS, "dynamic": Dynamo(dynamic=("sequence",))},
    ),
    Row(
        "distilgpt2",
        lambda: text.cached_language_model("distilbert/distilgpt2"),
        {"cached": TorchScript(dynamic=CACHE_SIZES)},
        cases={"decode128": DECODE_STEPS["decode128"]},
    ),
    Row(
        "smollm2",
        lambda: text.cached_language_model("HuggingFaceTB/SmolLM2-135M-Instruct"),
        {"cached": TorchScript(dynamic=CACHE_SIZES)},
        cases=DECODE_STEPS,
    ),
    Row(
        "tinyllama",
        text.random_tinyllama,
        {"cached": Dynamo(dynamic=CACHE_SIZES)},
        cases=DECODE_STEPS,
    ),
    Row("whisper-encoder", lambda: speech.whisper_encoder("openai/whisper-tiny"), TORCHSCRIPT),
    Row(
        "whisper-decoder",
        lambda: speech.whisper_decoder("openai/whisper-tiny"),
        {"dynamo": Dynamo(dynamic=("sequence",))},
    ),
    Row("lstm", lambda: small.word_model(nn.LSTM), BOTH_EXPORTERS),
    Row("lstm", lambda: small.word_model(small.UnrolledLstm), {"unrolled": Dynamo()}),
    Row("gru", lambda: small.word_model(nn.GRU), TORCHSCRIPT),
    Row("dlrm", small.dlrm, TORCHSCRIPT),
    Row("policy", small.policy, TORCHSCRIPT),
]
