"""How the scene uses its proxies and their images. Nothing here changes the open file."""
