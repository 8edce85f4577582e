"""Turn a scene's meshes into a cache's chunks, doing no work that has been done before."""
