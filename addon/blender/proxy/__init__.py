"""What a .blend stores of its proxies, and keeping that true as the user works."""
