"""The output directory of a study: its manifest and its finished folds."""
