"""The vendors' drivers, by target."""

import ctypes

DRIVERS = {"cuda": "libcuda.so.1", "hip": "libamdhip64.so"}


def has_driver(target):
    try:
        ctypes.CDLL(DRIVERS[target])
    except OSError:
        return False
    return True
