"""What the tests share. It uses Cubelet's public names only."""
