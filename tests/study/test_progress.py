"""The progress bar: soon for a slow study, never for a quick one, and not in red in a notebook."""

import io
import sys
import threading
import time
from types import ModuleType

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

from corrloss.study import nested_cv
from corrloss.study._search import workers

X = np.random.default_rng(0).normal(size=(20, 2))
y = np.arange(20) % 2


def run_study(before_fit=lambda: None, **options):
    class Model(DummyClassifier):
        def fit(self, X, y):
            before_fit()
            return super().fit(X, y)

    return nested_cv(X, y, models={"model": (Model(), {})}, outer_cv=2, **options)


@pytest.fixture
def short_delay(monkeypatch):
    monkeypatch.setattr(workers, "PROGRESS_DELAY_SECONDS", 0.02)


@pytest.mark.parametrize(("notebook", "stream"), [(False, "stderr"), (True, "stdout")])
def test_the_bar_does_not_wait_for_the_first_fold(
    notebook, stream, short_delay, monkeypatch, capsys
):
    def wait_for_the_bar():
        while "0/2" not in output.getvalue():
            assert time.monotonic() < deadline, "the first fold runs, and nothing shows"
            time.sleep(0.01)

    monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))
    if not notebook:
        monkeypatch.delitem(sys.modules, "ipykernel")
    output, deadline = io.StringIO(), time.monotonic() + 10
    with monkeypatch.context() as patch:
        patch.setattr(sys, stream, output)
        run_study(wait_for_the_bar)
    assert "2/2" in output.getvalue().split("\r")[-1]
    assert capsys.readouterr() == ("", "")


def test_a_quick_study_prints_nothing(capsys):
    run_study()
    assert capsys.readouterr() == ("", "")


def test_progress_can_be_turned_off(short_delay, capsys):
    run_study(lambda: time.sleep(0.1), progress=False)
    assert capsys.readouterr() == ("", "")


def test_an_interrupted_study_stops_its_refresh_thread(short_delay):
    def interrupt():
        running.extend(threading.enumerate())
        raise KeyboardInterrupt

    running = []
    with pytest.raises(KeyboardInterrupt):
        run_study(interrupt)
    (refresh_thread,) = [thread for thread in running if "refresh_progress_bar" in thread.name]
    assert not refresh_thread.is_alive()
