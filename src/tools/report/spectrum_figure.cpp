// Draws a spectrum, and a waterfall of successive ones.
