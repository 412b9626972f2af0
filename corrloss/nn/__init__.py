"""The correlated losses in PyTorch, and a classifier that trains with them."""

from corrloss._validation import import_optional

import_optional("torch", "nn")

from corrloss.nn.batch_similarity import blocked_similarity, dense_similarity, factored_similarity
from corrloss.nn.classifier import CorrelatedMLPClassifier
from corrloss.nn.criterion import correlated_loss
from corrloss.nn.modules import CorrelatedBCEWithLogitsLoss, CorrelatedCrossEntropyLoss
from corrloss.nn.stack import Stack
from corrloss.nn.training_set import TrainingSet
