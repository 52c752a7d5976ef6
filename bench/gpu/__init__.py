"""Checks of the GPU back end: what can be seen without a device, and a pack to take to one."""
