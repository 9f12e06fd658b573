"""The memo of `compare` and the report of `evaluate`: pages that need nothing else."""
