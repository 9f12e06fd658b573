"""Between pixels and the ground: calibration, the lens and the camera."""
