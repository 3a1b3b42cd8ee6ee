"""Corneal nerves: their graph, their measures, and simulated frames."""
