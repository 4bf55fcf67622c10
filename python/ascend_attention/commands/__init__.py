"""The subcommands of `ascend-attention`. Each has `add_arguments` and `run`."""
