"""Applying a library, and scoring its verdicts against the labels."""
