import runpy
from pathlib import Path


def test_the_bisection_script_is_optimal_and_keeps_the_contract(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/scripts/bisection.py"), run_name="__main__")
    assert "by bisection: optimal" in capsys.readouterr().out
