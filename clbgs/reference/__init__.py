"""NumPy oracles that follow the equations directly. They use no OpenCL, and never stand in for a kernel.

An oracle has a row of state for each pixel, and takes a frame as (pixels, channels) on 0..255.
"""
