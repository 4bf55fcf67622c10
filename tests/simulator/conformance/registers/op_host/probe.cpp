// The operator is the other probes'. Only its kernels differ.
#include "../../probe/op_host/probe.cpp"  // NOLINT(bugprone-suspicious-include)
