"""Runs the Python examples. Those with published weights download them once."""

import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

from examples import classify_images, embed_sentences, ray_batches
from tests.cli import models
from tests.conftest import BUILD, run_python

EXAMPLES = BUILD.parent / "examples"


def test_sentences_rank_by_meaning_as_on_onnx_runtime():
    lines = run_python(EXAMPLES / "embed_sentences.py").splitlines()
    got = {line[9:]: float(line[:7]) for line in lines}
    assert list(got)[1].startswith("Let the loaf proof")

    tokens = embed_sentences.tokenize(embed_sentences.SENTENCES)
    path = hf_hub_download(embed_sentences.REPOSITORY, "onnx/model.onnx")
    [states] = onnxruntime.InferenceSession(path).run(None, tokens)
    means = np.mean(states, axis=1, where=tokens["attention_mask"][..., None] == 1)
    cosines = means @ means[0] / np.linalg.norm(means, axis=1) / np.linalg.norm(means[0])
    np.testing.assert_allclose(
        [got[text] for text in embed_sentences.SENTENCES], cosines, atol=1e-4
    )


def test_photographs_get_their_names(tmp_path):
    model = tmp_path / "resnet50.onnx"
    run_python(EXAMPLES / "resnet50_graph.py", model)
    photos = [files("skimage") / "data" / name for name in ("chelsea.png", "coffee.png")]
    report = run_python(EXAMPLES / "classify_images.py", model, *photos)
    chances, labels, _ = zip(*(line.split("\t") for line in report.splitlines()), strict=True)
    assert " cat" in labels[0]
    assert labels[1] == "espresso"

    images = np.stack([classify_images.read_image(photo) for photo in photos])
    [want] = onnxruntime.InferenceSession(model).run(None, {"image": images})
    np.testing.assert_allclose(np.array(chances, float), want.max(axis=1), atol=2e-4)


def test_rows_run_on_ray(tmp_path, monkeypatch, cache_folder):
    monkeypatch.chdir(tmp_path)
    rows = models.dense_input(1000)
    np.save("rows.npy", rows)
    run_python(ray_batches.__file__, models.dense(), "rows.npy", "results.npy", "--batch", 64)
    np.testing.assert_allclose(np.load("results.npy"), models.dense_output(rows), 1e-5, 1e-5)
    assert len(list(cache_folder.glob("*.weld"))) == 1


def test_ray_workers_share_one_copy_of_the_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = np.arange(1e6, dtype="f4")
    ports = [models.port("i", "i8", ["n"])], [models.port("y", "f4", ["n"])]
    models.save("table.onnx", [models.node("Gather", ["table", "i"], "y")], *ports, table=table)
    report = json.loads(run_python(Path(__file__).with_name("ray_memory.py"), "table.onnx"))
    assert len({worker.pop("process") for worker in report}) == 2
    assert report[0] == report[1]
    assert (report[0]["result"], report[0]["shared"], report[0]["llvm"]) == (7, True, False)
