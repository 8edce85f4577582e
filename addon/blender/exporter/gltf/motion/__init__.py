"""Animation: keys are copied where that is known to be safe, and all else is played and sampled."""
