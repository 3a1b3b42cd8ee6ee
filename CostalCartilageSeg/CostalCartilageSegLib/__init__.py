"""The logic and the panels of CostalCartilageSeg."""
