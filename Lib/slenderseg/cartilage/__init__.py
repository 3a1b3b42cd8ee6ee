"""Costal cartilage anatomy, labelling tools and measures. No torch here."""
