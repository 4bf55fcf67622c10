"""Graph mode on the card: the operators as nodes of a GE graph."""
