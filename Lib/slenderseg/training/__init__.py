"""The headless trainer and evaluation."""
