"""How far predictions can be trusted: measurements, validation, calibration and uncertainty."""
