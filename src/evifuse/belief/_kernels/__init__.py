"""Every compiled loop, and the tiles and vectors that they are written in."""
