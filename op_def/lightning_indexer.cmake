# The simulator's binaries: one for each combination of these tensors' dtypes.
set(dtypes_of query weights)
set(variants bfloat16-bfloat16 float16-float16 bfloat16-float32 float16-float32)
