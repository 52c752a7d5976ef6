"""The benchmark models. A row is a network and its variants; each becomes `<row>-<variant>`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bench.export.exporters import Dynamo, Exporter, Published, TorchScript
from bench.export.networks import (
    Network,
    language_model,
    random_classifier,
    text_encoder,
    timm_classifier,
)


@dataclass(frozen=True)
class Row:
    name: str
    load: Callable[[], Network]
    variants: Mapping[str, Exporter]


BOTH_EXPORTERS: Mapping[str, Exporter] = {"torchscript": TorchScript(), "dynamo": Dynamo()}

TABLE = [
    Row("resnet50", lambda: timm_classifier("resnet50.a1_in1k", 224), BOTH_EXPORTERS),
    Row("mobilenetv2", lambda: random_classifier("mobilenet_v2", 224), BOTH_EXPORTERS),
    Row(
        "bert-base",
        lambda: text_encoder("google-bert/bert-base-cased", ["last_hidden_state", "pooler_output"]),
        BOTH_EXPORTERS,
    ),
    Row(
        "distilgpt2",
        lambda: language_model("distilbert/distilgpt2"),
        {**BOTH_EXPORTERS, "dynamic": Dynamo(dynamic=("sequence",))},
    ),
    Row(
        "minilm",
        lambda: text_encoder("sentence-transformers/all-MiniLM-L6-v2", ["last_hidden_state"]),
        {
            "published": Published("Xenova/all-MiniLM-L6-v2"),
            "torchscript": TorchScript(dynamic=("batch", "sequence")),
            "dynamo": Dynamo(dynamic=("batch", "sequence")),
        },
    ),
    Row(
        "densenet121",
        lambda: random_classifier("densenet121", 224),
        {"torchscript": TorchScript()},
    ),
    Row(
        "inceptionv3",
        lambda: random_classifier("inception_v3", 299, aux_logits=False, init_weights=False),
        {"torchscript": TorchScript()},
    ),
]
