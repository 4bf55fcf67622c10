"""The bindings of the C++ runtime, which all three backends use."""
