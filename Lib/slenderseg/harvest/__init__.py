"""Which cartilage to take for an ear or a nose, where to cut, and whether there is enough."""
