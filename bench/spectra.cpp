// Spectra: one at a time, and averaged at full speed.
