"""Networks, model files, devices and inference."""
