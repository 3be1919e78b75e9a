"""Compiles a `Spec`, and drives the pipeline for whole texts, batches, streams and spans."""
