"""Fitting thresholds and points on the learning data, and verifying rules there."""
