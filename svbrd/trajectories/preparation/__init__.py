"""From rows as recorded to the track table: resampling, smoothing and derived signals."""
