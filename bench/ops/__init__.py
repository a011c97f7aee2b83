"""The cases of sweep.py, which takes every `Family` that a module here defines."""
