// Generates the frames of an array of atoms, and checks what is read from them.
