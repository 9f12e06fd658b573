"""Deciding which boxes show the same vehicle."""
