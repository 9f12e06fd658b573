"""The Textual app behind `svbrd review`."""
