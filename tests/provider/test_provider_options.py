"""The provider takes the options of `compile`, as text."""

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import graphweld
from tests.provider.sessions import (
    assert_agrees,
    dense,
    model_of,
    normal,
    session,
    shares,
    string_feeds,
    with_strings,
)


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ({}, {}),
        ({"compute": "fp16"}, {"compute": "fp16"}),
        ({"weights": "int4", "group_size": "16"}, {"weights": "int4", "group_size": 16}),
        ({"disable": "fusion,attention", "threads": "1"}, {"disable": ["fusion", "attention"]}),
    ],
)
def test_the_bits_are_those_of_compile(options, keywords):
    model = model_of("m (float[n, 256] x) => (y) { y = MatMul (x, w) }", w=normal(256, 128))
    feeds = {"x": normal(48, 256)}
    [y] = session(model, options).run(None, feeds)
    np.testing.assert_array_equal(y, graphweld.compile(model, **keywords).run(feeds)["y"])


@pytest.mark.parametrize("options", [{"batch": "3"}, {"dims": "batch=3"}, {"shapes": "x=3x32"}])
def test_sizes_can_be_fixed(options):
    ours = session(dense(), options)
    assert_agrees(ours, dense(), {"x": normal(3, 32)})
    with pytest.raises(InvalidArgument, match="input 'x'"):
        ours.run(None, {"x": normal(4, 32)})


def test_sizes_apply_to_the_parts_that_have_them(capfd):
    ours = session(with_strings(), {"shapes": "x=2x32", "dims": "m=1"}, whole=False, severity=1)
    log = capfd.readouterr().err
    assert "dims: the model has no size named 'm'" in log
    assert shares(log) == (3, 2)
    assert_agrees(ours, with_strings(), string_feeds(2))


def test_a_seed_decides_what_is_drawn():
    model = model_of("draw (float[8] x) => (y) { y = RandomNormalLike (x) }")

    def draws(seed):
        ours = session(model, {"random_seed": seed})
        return [ours.run(None, {"x": normal(8)})[0].tolist() for _ in range(2)]

    first, second = draws("1")
    assert first != second
    assert draws("1") == [first, second] != draws("2")


def test_the_cache_can_be_turned_off(cache_folder):
    session(dense(), {"cache": "false"})
    assert not cache_folder.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"comptue": "fp16"}, "has no option 'comptue'; it has arch, batch"),
        ({"compute": "fp7"}, "compute: expected"),
        ({"threads": "-1"}, "threads: expected a whole number of at least 0, but found '-1'"),
        ({"arch": "z80"}, "z80"),
        ({"weights": "int3"}, "weights: expected one of fp16"),
        ({"group_size": "32"}, "group"),
        ({"arch": "portable", "tune": "1"}, "tuning is for one architecture"),
        ({"disable": "gravity"}, "can't disable 'gravity'"),
        ({"dims": "batch"}, "dims: expected NAME=VALUE"),
        ({"cache": "maybe"}, "cache: expected 1, 0, true or false"),
        ({"tune": "1", "exhaustive_tune": "1"}, "no use for tune"),
    ],
)
def test_a_bad_option_fails_the_session(options, message):
    with pytest.raises(Exception, match=message):
        session(dense(), options, whole=False)
