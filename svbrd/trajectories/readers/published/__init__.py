"""Data sets and programs whose layout is published, and so needs no options."""
