"""What can't be compiled runs eagerly, with one warning."""

import copy
from contextlib import contextmanager

import pytest
import torch
from against_eager import check, compiled, small_network
from torch.nn import functional

import graphweld


@contextmanager
def one_warning(reason):
    with pytest.warns(UserWarning, match="graphweld: ") as caught:
        yield
    [message] = [str(each.message) for each in caught if "graphweld: " in str(each.message)]
    assert reason in message


def test_gradients_with_one_warning_for_all_graphs():
    def function(x):
        y = x.sin()
        torch._dynamo.graph_break()
        return (y * x).sum()

    x = torch.randn(5, requires_grad=True)
    with torch.enable_grad(), one_warning("needs gradients"):
        got, want = check(compiled(function), function, x)
        torch.testing.assert_close(torch.autograd.grad(got, x), torch.autograd.grad(want, x))


def test_a_batch_norm_in_training_updates_its_buffers():
    model = small_network().train()
    twin = copy.deepcopy(model)
    ours = compiled(model)
    with one_warning("in place"):
        for _ in range(2):
            check(ours, twin, torch.randn(3, 8))
    torch.testing.assert_close(model.state_dict(), twin.state_dict())


@pytest.mark.parametrize(
    "function",
    [
        lambda x: functional.dropout(x, 0.5),
        lambda x: x + torch.randn_like(x),
        lambda x: functional.scaled_dot_product_attention(x, x, x, dropout_p=0.5),
    ],
    ids=["dropout", "normal", "attention"],
)
def test_random_numbers_are_pytorchs(function):
    def seeded(run):
        torch.manual_seed(1)
        return run(torch.ones(1, 2, 4, 4)), torch.rand(1)

    with one_warning("random numbers"):
        torch.testing.assert_close(seeded(compiled(function)), seeded(function))


def assign(x):
    x[0] = 5
    return x * 2


@pytest.mark.parametrize(
    "function",
    [
        assign,
        lambda x: x.add_(1) * 2,
        lambda x: x.t()[1].mul_(3) * 2,
        lambda x: x.data.add_(1) * 2,
        lambda x: x.detach().add_(1) * 2,
        lambda x: torch.add(x, 1, out=x) * 2,
    ],
    ids=["assigned", "added", "view", "data", "detached", "out"],
)
def test_inputs_are_changed(function):
    x = torch.randn(3, 4)
    twin, ours = x.clone(), compiled(function)
    with one_warning("in place"):
        for _ in range(2):
            torch.testing.assert_close((ours(x), x), (function(twin), twin))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: torch.fft.fft(x).abs(), "complex64"),
        (lambda x: x.as_strided((2, 2), (1, 2)) + 1, "as_strided"),
        (lambda x: torch.linalg.qr(x)[1], "qr"),
        (lambda x: x[x > 0] * 2, "depends on a tensor's values"),
    ],
    ids=["type", "layout", "operator", "sizes"],
)
def test_what_we_lack(function, reason):
    ours = compiled(function, fullgraph=True)
    with one_warning(reason):
        for _ in range(2):
            check(ours, function, torch.randn(4, 4))


def test_another_device():
    with one_warning("device meta"):
        assert compiled(lambda x: x + 1)(torch.ones(3, device="meta")).is_meta


def test_autocast():
    model = torch.nn.Linear(8, 4)
    with torch.autocast("cpu"), one_warning("autocast"):
        check(compiled(model), model, torch.randn(3, 8))


def test_a_change_of_mode_outlasts_the_graph():
    def function(x):
        torch.set_grad_enabled(True)
        return x + 1

    with one_warning("another mode"):
        compiled(function)(torch.ones(3))
    assert torch.is_grad_enabled()


def test_a_wrong_first_result_is_never_returned(monkeypatch):
    def run(program, feeds, out):
        for array in out.values():
            array.fill(1)

    monkeypatch.setattr(graphweld.Program, "run", run)
    model = small_network()
    ours = compiled(model)
    with one_warning("differs from PyTorch's"):
        for _ in range(2):
            check(ours, model, torch.randn(3, 8))
