"""The benchmarks' function paths and profiler. No test depends on a duration."""

import textwrap
from pkgutil import resolve_name

import pytest
from experiments.benchmarks import BENCHMARKS
from experiments.benchmarks.svm import PROFILED_FUNCTIONS, profile_job


def test_every_benchmark_has_a_function():
    for function_path in BENCHMARKS.values():
        assert callable(resolve_name(f"experiments.benchmarks.{function_path}"))


def test_every_profiled_function_exists_and_gets_zero_if_it_is_not_called():
    fractions = profile_job(lambda: textwrap.fill("text"), PROFILED_FUNCTIONS)
    assert fractions == dict.fromkeys(PROFILED_FUNCTIONS, 0)


@pytest.mark.parametrize(
    ("path", "expected_error"),
    [("textwrap:missing", AttributeError), ("corrloss.missing:fill", ImportError)],
)
def test_profile_raises_on_a_missing_function(path, expected_error):
    with pytest.raises(expected_error, match="missing"):
        profile_job(lambda: None, {"label": path})


def test_profile_distinguishes_functions_with_the_same_name():
    paths = {"method": "textwrap:TextWrapper.fill", "function": "textwrap:fill"}
    fractions = profile_job(lambda: textwrap.TextWrapper().fill("word " * 1000), paths)
    assert 0 < fractions["method"] <= 1
    assert fractions["function"] == 0
