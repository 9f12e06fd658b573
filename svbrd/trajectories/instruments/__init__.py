"""Telling how two classes were measured, and bringing them to the same instrument."""
