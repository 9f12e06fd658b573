"""What the commands print, with Rich. `--help` imports these, so they load nothing heavy."""
