"""Graphs that compile give what eager PyTorch gives."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from against_eager import check, compiled, small_network
from torch.nn import functional

from tests.conftest import run_python


def test_one_program_serves_all_sizes(record):
    model = small_network()
    ours = compiled(model, dynamic=True)
    for batch in (5, 2, 33):
        check(ours, model, torch.randn(batch, 8))
    assert (len(record.compiles), len(record.runs)) == (1, 3)
    assert len(record.runs[0][0]) == 1  # Parameters and buffers are constants.


def test_sizes_become_dynamic_when_they_change(record):
    model = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, norm_first=True).eval()
    ours = compiled(model)
    for length in (5, 7, 12, 3):
        check(ours, model, torch.randn(2, length, 16))
    assert len(record.compiles) == 2


@pytest.mark.parametrize("layer", ["attention", "encoder"])
def test_the_fast_paths_of_attention_with_masks(layer):
    encoder = torch.nn.TransformerEncoderLayer(
        16, 2, 32, activation="gelu", batch_first=True
    ).eval()
    for parameter in encoder.parameters():
        parameter.normal_(std=0.3)

    def function(x, padding, causal):
        if layer == "encoder":
            return encoder(x, src_key_padding_mask=padding), encoder(x, causal)
        return encoder.self_attn(x, x, x, padding), encoder.self_attn(x, x, x, attn_mask=causal)

    padding = torch.arange(5) >= torch.tensor([[5], [3], [1]])
    causal = torch.ones(5, 5, dtype=torch.bool).triu(1)
    check(compiled(function), function, torch.randn(3, 5, 16), padding, causal)


def test_integers_go_in_and_come_out(record):
    def function(x, count):
        return x[:count].sum(0) * count, x.shape[0] * 2 + count, x.reshape(-1) + 1

    ours = compiled(function, dynamic=True)
    for rows, count in ((9, 4), (7, 2), (12, 11)):
        check(ours, function, torch.randn(rows, 3), count)
    assert (len(record.compiles), len(record.runs)) == (1, 3)


def test_a_float_that_changes_is_never_stale():
    def function(x, scale):
        return x * scale + 1

    ours = compiled(function, dynamic=True)
    for scale in (0.5, 0.25, 0.5, -3.0):
        check(ours, function, torch.randn(4), scale)


def test_constants_near_zero_and_one_are_kept():
    def function(x):
        return (x + 1e-9) * 1.000005

    x = torch.tensor([0.0, 1e-9, 1.0])
    torch.testing.assert_close(compiled(function)(x), function(x), rtol=1e-6, atol=0)


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.bfloat16, 2e-2), (torch.float16, 2e-3), (torch.float64, 1e-12)]
)
def test_float_types(dtype, tolerance):
    model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh()).to(dtype)
    check(compiled(model), model, torch.randn(3, 8, dtype=dtype), tolerance=tolerance)


def test_scalars_integers_bools_and_empty_tensors():
    def function(x, scalar, mask, empty):
        picked = torch.where(mask, x, -x) // 3
        return picked, (x * scalar).sum(), picked > 0, empty + torch.tensor([1.0, 2.0])

    x = torch.arange(-4, 4)
    check(compiled(function), function, x, torch.tensor(1.5), x % 3 == 0, torch.zeros(0, 2))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "view",
    [lambda x: x.permute(2, 0, 1), lambda x: x[1:, ::2], lambda x: x[:, :1].expand(-1, 3, -1)],
    ids=["permuted", "sliced", "expanded"],
)
def test_strided_inputs_give_eager_strides(view, dynamic):
    def function(x):
        return x.sin() * 2

    ours = compiled(function, dynamic=dynamic)
    for sizes in ((4, 6, 5), (7, 8, 9))[: 1 + dynamic]:
        got, want = check(ours, function, view(torch.randn(sizes)))
        assert got.stride() == want.stride()


def test_channels_last_is_read_and_written_in_place(record):
    model = torch.nn.Conv2d(3, 8, 3).to(memory_format=torch.channels_last)
    x = torch.randn(2, 3, 9, 7).contiguous(memory_format=torch.channels_last)
    got, want = check(compiled(model), model, x)
    [(feeds, out)] = record.runs
    assert got.stride() == want.stride()
    assert [array.ctypes.data for array in feeds.values()] == [x.data_ptr()]
    assert [array.ctypes.data for array in out.values()] == [got.data_ptr()]
    assert x.untyped_storage().resizable()


def test_results_share_memory_as_they_do_eagerly():
    def function(x):
        y = x + 1
        return y, y[1:].t(), x[2], x + 1, y.clone(), x.clone()

    def after_writes(run, whole):
        x = whole.clone()[1:]
        results = run(x)
        for number, result in enumerate(results):
            result += 10**number
        return x, results

    ours = compiled(function, dynamic=True)
    for sizes in ((5, 3), (8, 6)):
        x = torch.randn(sizes)
        torch.testing.assert_close(after_writes(ours, x), after_writes(function, x))


def test_graph_breaks(record):
    def function(x):
        y = functional.relu(x * 2, inplace=True)
        if y.sum() > 1:
            return {"y": y.cos(), "rows": y.shape[0]}
        return {"y": y - 1, "rows": 0}

    ours = compiled(function)
    check(ours, function, torch.ones(4))
    check(ours, function, -torch.ones(4))
    assert len(record.runs) == 4


def test_no_grad_inside_the_function(record):
    model = small_network()

    def function(x):
        with torch.no_grad():
            return model(x)

    with torch.enable_grad():
        check(compiled(function), function, torch.randn(3, 8))
        assert torch.is_grad_enabled()
    assert len(record.runs) == 1


def test_options_and_threads_reach_the_compiler(record):
    model, before = small_network(), torch.get_num_threads()
    ours = compiled(model, options={"weights": "fp16", "cache": False})
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            check(ours, model, torch.randn(3, 8), tolerance=1e-2)
    finally:
        torch.set_num_threads(before)
    assert [(x["threads"], x["weights"]) for x in record.compiles] == [(1, "fp16"), (2, "fp16")]


def test_an_unknown_option_is_an_error():
    with pytest.raises(Exception, match=r"options: expected some of .* but found 'batch'"):
        compiled(small_network(), options={"batch": 1})(torch.randn(3, 8))


def test_threads_share_a_compiled_model():
    model = small_network().requires_grad_(False)
    ours = compiled(model)
    with torch.enable_grad():  # As it is in a new thread.
        ours(torch.randn(3, 8))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: check(ours, model, x), torch.randn(64, 3, 8)))


@pytest.mark.parametrize("index", [5, -1])
def test_an_index_out_of_range_raises_pytorchs_error(index, record):
    model = torch.nn.Embedding(5, 3)
    ours = compiled(model)
    check(ours, model, torch.tensor([1, 4]))
    with pytest.raises(IndexError):
        ours(torch.tensor([1, index]))
    check(ours, model, torch.tensor([0, 2]))
    assert len(record.runs) == 3


def test_importing_graphweld_leaves_pytorch_alone():
    code = "import sys, graphweld, graphweld.onnxruntime; print('torch' in sys.modules)"
    assert run_python("-c", code) == "False\n"
