// The baseline of the `atoms` workload.
