"""Methods that add the feature that tells most beyond those chosen: auto, least-squares, mrmr, jmi and cmim."""
