"""What surrounds a vehicle: lanes, leaders, density, stop lines and signals."""
