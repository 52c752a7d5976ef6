"""Weights are compiled in, and yet never stale."""

import gc
import weakref

import pytest
import safetensors.torch
import torch
from against_eager import check, compiled, small_network

import graphweld


def train_a_step(model):
    with torch.enable_grad():
        model(torch.randn(3, 8)).sum().backward()
    torch.optim.Adam(model.parameters(), lr=0.1, fused=True).step()


def update_statistics(model):
    model.train()(torch.randn(3, 8))
    model.eval()


CHANGES = {
    "in place": lambda model: model[0].weight.mul_(2),
    "through data": lambda model: model[0].weight.data[3, 2:4].add_(1),
    "through numpy": lambda model: model[0].weight.detach().numpy().fill(1),
    "new data": lambda model: setattr(model[0].weight, "data", torch.randn(16, 8)),
    "replaced": lambda model: setattr(model[3], "bias", torch.nn.Parameter(torch.randn(4))),
    "reloaded": lambda model: model.load_state_dict(small_network().state_dict()),
    "assigned": lambda model: model.load_state_dict(small_network().state_dict(), assign=True),
    "optimiser": train_a_step,
    "statistics": update_statistics,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_seen(change, record):
    model, x = small_network(), torch.randn(3, 8)
    ours = compiled(model)
    before = ours(x)
    ours(x)
    CHANGES[change](model)
    after, _ = check(ours, model, x)
    assert not torch.allclose(before, after)
    assert [len(each["values"]) for each in record.compiles] == [8, 8]


def test_a_change_to_an_inference_tensor_is_seen(record):
    with torch.inference_mode():
        model, x = small_network(), torch.randn(3, 8)
        ours = compiled(model)
        ours(x)
        model[0].weight.mul_(2)
        check(ours, model, x)
    assert [len(each["values"]) for each in record.compiles] == [8, 8]


def test_reading_weights_compiles_nothing(record, tmp_path):
    model, x = small_network(), torch.randn(3, 8)
    ours = compiled(model)
    for _ in range(8):
        check(ours, model, x)
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    model[0].weight.detach().numpy().sum()
    check(ours, model, x)
    assert len(record.compiles) == 1


def test_modules_of_one_class_keep_their_own_weights(record):
    models, x = [small_network(), small_network()], torch.randn(3, 8)
    for model in models * 2:
        check(compiled(model), model, x)
    assert len(record.compiles) == 2


def test_two_graphs_both_see_a_change():
    model = torch.nn.Linear(8, 4)
    ours, inputs = compiled(model, dynamic=False), [torch.randn(2, 8), torch.randn(3, 8)]
    for _ in range(2):
        for x in inputs:
            check(ours, model, x)
        model.weight.data.add_(1)


def test_a_weight_that_keeps_changing_becomes_an_input(record):
    model, x = small_network(), torch.randn(3, 8)
    ours = compiled(model)
    for _ in range(8):
        check(ours, model, x)
        model[3].weight.data.add_(1)
    assert [len(each["values"]) for each in record.compiles] == [8, 8, 8, 7]


@pytest.mark.parametrize("owner", ["numpy", "torch"])
def test_memory_that_numpy_can_write_is_an_input(owner, record):
    model, x = torch.nn.Linear(8, 4), torch.randn(3, 8)
    array = model.weight.detach().numpy()
    if owner == "numpy":
        array = array.copy()
        model.weight.data = torch.from_numpy(array)
    ours = compiled(model)
    ours(x)
    array += 1
    check(ours, model, x)
    assert [len(each["values"]) for each in record.compiles] == [1]


def test_shared_memory_is_an_input(record):
    model = torch.nn.Linear(8, 4).share_memory()
    check(compiled(model), model, torch.randn(3, 8))
    assert [each["values"] for each in record.compiles] == [[]]


@pytest.mark.parametrize("form", ["safetensors", "mapped", "read"])
def test_a_checkpoint_is_compiled_in(form, record, tmp_path):
    model, x, path = torch.nn.Linear(8, 4), torch.randn(3, 8), tmp_path / "weights"
    if form == "safetensors":
        safetensors.torch.save_file(model.state_dict(), path)
        model.load_state_dict(safetensors.torch.load_file(path), assign=True)
    else:
        torch.save(model.state_dict(), path)
        model.load_state_dict(torch.load(path, mmap=form == "mapped"), assign=True)
    ours, want = compiled(model), model(x)
    torch.testing.assert_close(ours(x), want)
    model.weight.data.add_(1)
    check(ours, model, x)
    assert [len(each["values"]) for each in record.compiles] == [2, 2]


def test_a_program_is_freed_with_its_weights(monkeypatch):
    programs, real_compile = weakref.WeakSet(), graphweld.compile

    def compile(*arguments, **keywords):
        programs.add(program := real_compile(*arguments, **keywords))
        return program

    monkeypatch.setattr(graphweld, "compile", compile)
    model = small_network()
    compiled(model)(torch.randn(3, 8))
    assert len(programs) == 1
    del model
    gc.collect()
    assert not programs
