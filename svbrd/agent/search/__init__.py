"""The proposer that needs no model: boosting over a catalogue of measures."""
