import re
from pathlib import Path

import pytest

from corrloss.study import benchmark, read_results

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text("utf-8")
EXAMPLES = re.findall(r"```python\n(.*?)```", README, re.DOTALL)


@pytest.mark.slow
def test_the_example_runs():
    namespace = {}
    exec(EXAMPLES[0], namespace)
    assert namespace["results"].groupby("loss")["accuracy"].mean().between(0.75, 0.92).all()


@pytest.mark.slow
def test_one_line_reproduces_a_cell_of_the_main_table(capsys):
    exec(EXAMPLES[1], {"benchmark": benchmark})
    printed = float(capsys.readouterr().out)
    stored = read_results(ROOT / "notebooks" / "results" / "study.csv")
    cell = stored.query("dataset == 'heart' and model == 'svm' and loss == 'standard'")
    assert printed == pytest.approx(cell["accuracy"].mean(), abs=5e-4)
    assert f"{100 * printed:.1f}%" in README


def test_links_lead_to_files():
    links = re.findall(r"\]\((?!http)([^)#]+)", README)
    assert links
    assert [link for link in links if not (ROOT / link).exists()] == []
