"""Just enough of the Slicer application, on PySide6 and slicer-core, to run the modules as they are."""
