"""Reading and writing files, and the geometry of volumes."""
