// An array of trapped atoms, read out from a camera's frames.
