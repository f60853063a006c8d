"""Find a model for a target: the simplest readable formula that predicts as well as any found."""
