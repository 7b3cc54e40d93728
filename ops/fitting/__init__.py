"""Scripts that fit the shipped models, and the model-labelled examples that they are fitted on."""
