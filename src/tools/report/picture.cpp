// Embeds a picture in a figure.
