"""Changing a library, previewing a change, and finding its learning data again."""
