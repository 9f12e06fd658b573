"""Boxes around vehicles, from YOLO or from a file."""
