# The tests of the Fourier transform and its kin.
