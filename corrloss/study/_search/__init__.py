"""The methods of a study, and the search that tunes, refits and scores them."""
