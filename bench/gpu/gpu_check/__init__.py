"""Checks and times compiled models on a machine that has a GPU and no compiler."""
