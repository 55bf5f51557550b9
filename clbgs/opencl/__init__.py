"""Device choice, program building, buffers and transfers."""
