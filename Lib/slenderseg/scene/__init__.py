"""What the modules share inside 3D Slicer: MRML nodes, the worker process and installation. No Qt."""
