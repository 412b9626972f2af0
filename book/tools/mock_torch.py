"""A Sphinx extension that lets autodoc import corrloss.nn without PyTorch."""

from sphinx.application import Sphinx
from sphinx.ext.autodoc import _CLASS_NEW_BLACKLIST
from sphinx.ext.autodoc.mock import _MockObject


def setup(app: Sphinx) -> None:
    app.config.autodoc_mock_imports = ["torch"]
    # The mocks of Sphinx 7 do not support annotations such as `Tensor | None`.
    for operator_name in ("__or__", "__ror__"):
        setattr(_MockObject, operator_name, lambda self, other: self)
    # Otherwise a subclass of a mocked nn.Module shows the mock's signature, (*args, **kwargs).
    _CLASS_NEW_BLACKLIST.append(f"{_MockObject.__module__}._MockObject.__new__")
