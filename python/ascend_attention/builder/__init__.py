"""Builds other people's operators for the simulator."""
