"""What the tests of the back end share."""

import torch


def compiled(function, **keywords):
    return torch.compile(function, backend="graphweld", **keywords)


def check(ours, eager, *arguments, tolerance=1e-5):
    got, want = ours(*arguments), eager(*arguments)
    torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)
    return got, want


def small_network():
    layers = [torch.nn.Linear(8, 16), torch.nn.BatchNorm1d(16), torch.nn.GELU()]
    return torch.nn.Sequential(*layers, torch.nn.Linear(16, 4)).eval()
