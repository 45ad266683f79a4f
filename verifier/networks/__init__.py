"""Building depth-3 networks from forests, and saving and drawing them."""
