"""The proposer that needs no model: it picks from the vocabulary."""
