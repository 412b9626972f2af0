"""Losses that couple the errors of similar samples, for SVMs, SVR and neural networks."""

from corrloss.losses import CustomLoss, Terms, coupling_matrix
from corrloss.similarity import estimate_gamma_f, similarity_matrix
from corrloss.svm import CorrelatedSVC, CorrelatedSVR

__version__ = "0.4.0"
