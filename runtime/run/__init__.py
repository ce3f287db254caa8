"""Runs one model on any backend, and collects what each layer gave."""
