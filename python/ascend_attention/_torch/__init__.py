"""Where the operators meet torch: registration, autocast, autograd and graph mode."""
