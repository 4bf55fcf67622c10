"""The benchmarks behind `ascend-attention bench`: timing, tables, peers, and one suite for each operator."""
