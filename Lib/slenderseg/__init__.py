"""Thin, long anatomy: costal cartilages in chest CT. Only `slenderseg.api` is public."""
