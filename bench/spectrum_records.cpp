// The records of the spectrum workloads, and their right answers.
