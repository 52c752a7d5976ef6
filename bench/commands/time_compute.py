"""The speed and drift of fp32 models with each lossy value of `--compute`."""

import copy
import statistics
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from bench.accuracy import first_drift
from bench.commands.check_embeddings import MODEL as MINILM
from bench.commands.check_embeddings import SENTENCES, embed, tokenize
from bench.engines import (
    ONNX_RUNTIME,
    OURS,
    Engine,
    compile_model,
    fixed_shapes,
)
from bench.machine import probe_machine
from bench.models import Model, exported_models, load_arrays, save_arrays
from bench.ratios import Ratio, speedup
from bench.report import attempt, markdown_table
from bench.timing import Method, checked_drift, take_turns
from bench.worker import load_as_published

TRANSFORMERS = [
    f"{family}-torchscript" for family in ("bert-base", "vit-b16", "distilgpt2", "whisper-encoder")
]
MODELS = [*TRANSFORMERS, "convnext-t-dynamo", "resnext101-torchscript"]
COMPUTES = ("fp32", "fp16", "bf16", "int8")
OPENVINO = "OpenVINO's default"
HEADER = [
    "Model",
    *(f"{engine} ms (drift)" for engine in (*COMPUTES, OPENVINO)),
    "Drift of operands rounded to fp16",
    "Speed-up of fp16 over fp32",
    "Speed-up of bf16 over fp32",
    "Speed-up of int8 over fp32",
    f"Speed-up of fp16 over {OPENVINO}",
]


def with_fp16_operands(model: onnx.ModelProto) -> onnx.ModelProto:
    """Each product's two operands go to fp16 and back."""
    nodes = []
    for node in model.graph.node:
        for side in range(2 if node.op_type in ("MatMul", "Gemm", "Conv") else 0):
            narrow, wide = (f"{node.output[0]} {side} {step}" for step in ("narrow", "wide"))
            nodes += [
                helper.make_node("Cast", [node.input[side]], [narrow], to=TensorProto.FLOAT16),
                helper.make_node("Cast", [narrow], [wide], to=TensorProto.FLOAT),
            ]
            node.input[side] = wide
        nodes.append(copy.copy(node))
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model


def _drift_of_rounding(model: Model, threads: int) -> float:
    rounded = with_fp16_operands(onnx.load(model.onnx)).SerializeToString()
    run = load_as_published(rounded, load_arrays(model.inputs), threads, optimise=False)
    return first_drift(run(), load_arrays(model.expected))


def _our_engines(model: Model, folder: Path, options: list[str], threads: int) -> list[Engine]:
    engines = [Engine(compute, OURS, folder / f"{compute}.weld", threads) for compute in COMPUTES]
    for engine in engines:
        compile_model(model, engine.file, [*options, "--compute", engine.name])
    return engines


@dataclass(frozen=True)
class Row:
    rounds_ms: dict[str, list[float]]
    drifts: dict[str, float]
    drift_of_rounding: float

    def speedup(self, name: str, over: str) -> Ratio:
        return speedup(self.rounds_ms[name], self.rounds_ms[over])

    def cells(self) -> list[str]:
        pairs = [("fp16", "fp32"), ("bf16", "fp32"), ("int8", "fp32"), ("fp16", OPENVINO)]
        return [
            *(
                f"{statistics.median(times):.4g} ({self.drifts[name]:.1e})"
                for name, times in self.rounds_ms.items()
            ),
            f"{self.drift_of_rounding:.1e}",
            *(str(self.speedup(*pair)) for pair in pairs),
        ]


def _model_row(model: Model, method: Method) -> Row:
    rounding = _drift_of_rounding(model, method.threads)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        engines = _our_engines(model, folder, fixed_shapes(model), method.threads)
        engines.append(Engine(OPENVINO, OPENVINO, model.onnx, method.threads))
        workers = [stack.enter_context(engine.start(model.inputs)) for engine in engines]
        drifts = {worker.name: checked_drift(worker, model) for worker in workers}
        return Row(take_turns(workers, method), drifts, rounding)


def _mean(rows: dict[str, Row | None], names: list[str], compute: str) -> str:
    ratios = [row.speedup(compute, "fp32").median for name in names if (row := rows[name])]
    return f"{statistics.geometric_mean(ratios):.2f}x over {len(ratios)}" if ratios else "unknown"


def _embedding_rows(method: Method) -> dict[str, list[str]]:
    """On real sentences, with the sizes left dynamic."""
    # Imported here, as the other commands don't install what the published models need.
    from bench.published.table import TABLE

    [model] = exported_models([MINILM])
    published = TABLE["minilm-quantised"]
    quantised = published.fetch(published.file)
    inputs = tokenize(model, SENTENCES, None)
    want = embed(inputs, load_as_published(model.onnx, inputs, method.threads)())
    theirs = f"{ONNX_RUNTIME}, the published quantised file"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        save_arrays(folder / "inputs.npz", inputs)
        engines = _our_engines(model, folder, [], method.threads)
        kind = f"{ONNX_RUNTIME}'s default as published"
        engines.append(Engine(theirs, kind, quantised, method.threads))
        workers = [stack.enter_context(each.start(folder / "inputs.npz")) for each in engines]
        times = take_turns(workers, method)
    return {
        worker.name if worker.name == theirs else f"--compute {worker.name}": [
            f"{statistics.median(times[worker.name]):.3g}",
            str(speedup(times[worker.name], times[theirs])),
            f"{first_drift(embed(inputs, worker.outputs), want):.1e}",
        ]
        for worker in workers
    }


def time_compute(method: Method) -> bool:
    print(probe_machine(method.threads).describe(), method.describe(), "", sep="\n")
    rows = {
        model.name: attempt(model.name, partial(_model_row, model, method))
        for model in exported_models(MODELS)
    }
    print(markdown_table(HEADER, rows, Row.cells))
    print(f"- With fp16, the geometric mean is {_mean(rows, MODELS, 'fp16')} models.")
    print(f"- With int8, it is {_mean(rows, TRANSFORMERS, 'int8')} transformers.\n")
    embeddings = attempt("MiniLM", partial(_embedding_rows, method))
    header = ["MiniLM", "ms", "Speed-up over the quantised file", "Drift of the embeddings"]
    print(markdown_table(header, embeddings or {"all": None}, list), flush=True)
    return all(rows.values()) and embeddings is not None
