"""What the readers of PLY, OBJ, LAS and E57 share: attributes, faces and texture files."""
