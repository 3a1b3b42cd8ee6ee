"""The logic and the panel of the CornealNerveSeg module."""
