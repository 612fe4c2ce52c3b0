// The baselines of the spectrum workloads, with cuFFT.
