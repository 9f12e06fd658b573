"""Labels for the vehicles of an output folder, and the pictures that they are given by."""
