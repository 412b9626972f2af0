"""A user's data: its validation, its folds, and its encoding inside each fold."""
