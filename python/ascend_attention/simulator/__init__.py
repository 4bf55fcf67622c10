"""The Python side of the simulator."""
