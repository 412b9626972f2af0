"""Support vector machines with correlated losses.

A fit runs from `BaseSVM.fit`, through a `ProblemBuilder`, to a `Solver` of the `Problem`.
"""

from corrloss.svm.estimators import CorrelatedSVC, CorrelatedSVR
