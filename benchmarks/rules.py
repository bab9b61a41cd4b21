"""How quickly, and in how much memory, rules are compiled."""

import json
import subprocess
import sys
from typing import Any

import numpy as np
from scipy import special

import mdpsolve
from benchmarks import families, harness
from mdpsolve.rules.progress import size_before_building

Document = dict[str, Any]


def upto(most: int) -> Document:
    return {"min": 0, "max": most}


def queues(room: int = 300) -> Document:
    rules = {
        "state": {"up": upto(room - 1), "down": upto(room - 1)},
        "action": {"hurry_down": [0, 1], "hurry_up": [0, 1]},
        "let": {
            "first": "0.36 if hurry_up else 0.2",
            "second": "0.36 if hurry_down else 0.2",
            "passes": "event == 'first' and up > 0 and down < room - 1",
        },
        "random": {
            "event": {
                "values": ["arrival", "first", "second", "none"],
                "probabilities": [0.27, "first", "second", "0.73 - first - second"],
            }
        },
        "next": {
            "up": "min(up + (event == 'arrival'), room - 1) - passes",
            "down": "max(down - (event == 'second'), 0) + passes",
        },
        "reward": "-(up + 1.5 * down + 20 * hurry_up + 15 * hurry_down) / room",
    }
    return {"discount": 0.999, "parameters": {"room": room}, "rules": rules}


def inventory(capacity: int = 2000) -> Document:
    demand = np.arange(45)
    chances = special.softmax(demand * np.log(20) - special.gammaln(demand + 1))
    rules = {
        "state": {"stock": upto(capacity - 1)},
        "action": {"order": upto(99)},
        "random": {"demand": {"values": demand, "probabilities": chances}},
        "let": {"level": "stock + order", "left": "max(level - demand, 0)"},
        "allowed": f"level < {capacity}",
        "next": {"stock": "left"},
        "reward": "5 * (level - left) - 0.1 * left - 2 * order - 30 * (order > 0)",
    }
    return {"discount": 0.995, "rules": rules}


def savings(points: int = 600) -> Document:
    level = np.arange(-3, 4)
    parameters = {
        "wage": np.exp(np.linspace(-0.7, 0.7, 7)),
        "chain": special.softmax(-0.5 * ((level - 0.9 * level[:, None]) / 0.8) ** 2, axis=1),
    }
    rules = {
        "state": {"assets": {"linspace": [0, 20, points]}, "income": upto(6)},
        "action": {"keep": {"linspace": [0, 20, points]}},
        "random": {"luck": {"values": range(7), "probabilities": "chain[income]"}},
        "let": {"spend": "1.015 * assets + wage[income] - keep"},
        "allowed": "spend > 0.01",
        "next": {"assets": "keep", "income": "luck"},
        "reward": "log(spend)",
    }
    return {"discount": 0.98, "parameters": parameters, "rules": rules}


def maintenance(levels: int = 14) -> Document:
    rates = {"d": 0.3, "c": 0.2, "b": 0.15, "a": 0.1}
    rules = {
        "state": {part: upto(levels - 1) for part in rates},
        "action": {f"new_{part}": [0, 1] for part in rates},
        "random": {f"wear_{part}": {"bernoulli": rate} for part, rate in rates.items()},
        "let": {
            **{f"kept_{part}": f"0 if new_{part} else {part}" for part in rates},
            "replaced": "new_a + new_b + new_c + new_d",
            "failed": "max(kept_a, kept_b, kept_c, kept_d) == worst",
        },
        "next": {part: f"min(kept_{part} + wear_{part}, worst)" for part in rates},
        "reward": "-(20 * (replaced > 0) + 5 * replaced + 100 * failed + 0.05 * (kept_a + kept_b + kept_c + kept_d))",
    }
    return {"discount": 0.999, "parameters": {"worst": levels - 1}, "rules": rules}


def car_rental() -> Document:
    """Example 4.2 of Sutton and Barto (2018)."""
    means = {"requests_1": 3, "requests_2": 4, "returns_1": 3, "returns_2": 2}
    rules = {
        "state": {"cars_1": upto(20), "cars_2": upto(20)},
        "action": {"moved": {"min": -5, "max": 5}},
        "allowed": "-cars_2 <= moved <= cars_1",
        "random": {name: {"poisson": mean, "max": 20} for name, mean in means.items()},
        "let": {
            "morning_1": "min(cars_1 - moved, 20)",
            "morning_2": "min(cars_2 + moved, 20)",
            **{f"rented_{i}": f"min(requests_{i}, morning_{i})" for i in (1, 2)},
        },
        "next": {f"cars_{i}": f"min(morning_{i} - rented_{i} + returns_{i}, 20)" for i in (1, 2)},
        "reward": "10 * (rented_1 + rented_2) - 2 * abs(moved)",
    }
    return {"discount": 0.9, "rules": rules}


def platelets() -> Document:
    """Of the size and shape of Mirjalili's (2022): a delivery arrives with a random mix of three shelf lives."""
    rules = {
        "state": {"day": upto(6), "stock": upto(20) | {"size": 2}},
        "action": {"order": upto(20)},
        "random": {
            "demand": {"nbinom": {"n": 6, "p": "6 / (6 + mean[day])"}, "max": 20},
            "delivered": {"multinomial": ["order", [0.2, 0.5, 0.3]]},
        },
        "let": {
            "held": "[min(old + new, 20) for old, new in zip(stock + [0], delivered)]",
            "left": "[min(held[i], max(sum(held[:i + 1]) - demand, 0)) for i in range(3)]",
        },
        "next": {"day": "(day + 1) % 7", "stock": "left[1:]"},
        "reward": "10 * (order > 0) + 20 * max(demand - sum(held), 0) + 5 * left[0] + sum(left)",
    }
    return {"objective": "min", "discount": 0.95, "parameters": {"mean": [6, 7, 6, 6, 6, 3, 3]}, "rules": rules}


def platelet_rows() -> list[list[object]]:
    script = (
        "import json, time, mdpsolve\nload, solve = mdpsolve.load, mdpsolve.solve\nbegan = time.perf_counter()\n"
        f"model = load(json.loads({json.dumps(platelets())!r}))\nloaded = time.perf_counter()\n"
        "solve(model)\nprint(loaded - began, time.perf_counter() - loaded)"
    )
    fresh = np.min(
        [[*map(float, subprocess.check_output([sys.executable, "-c", script]).split())] for _ in range(4)], 0
    )
    model = mdpsolve.load(platelets())
    warm = harness.best_time(lambda: mdpsolve.load(platelets())), harness.best_time(lambda: mdpsolve.solve(model))
    return [[name, load, solve] for name, (load, solve) in {"Fresh": fresh.tolist(), "Warm": warm}.items()]


def tandem(state: tuple[int, int], hurry: bool) -> list[tuple[float, tuple[int, int], float]]:
    up, down = state
    speed, cost = (0.4, up + down + 9) if hurry else (0.25, up + down)
    passed = (up - 1, down + 1) if up and down < 299 else state
    return [
        (0.25, (min(up + 1, 299), down), cost),
        (speed, passed, cost),
        (0.3, (up, max(down - 1, 0)), cost),
        (0.45 - speed, state, cost),
    ]


def sales(stock: int, price: int) -> list[tuple[float, int, float]]:
    return [(1 / 30, (stock - sold) % 3000, price * sold) for sold in range(30)]


def corridor(place: int, move: int) -> list[tuple[float, int, float]]:
    return [(1, min(max(place + move, 0), 199_999), -1)]


def dice(state: tuple[int, int], hold: bool) -> list[tuple[float, tuple[int, int], float]]:
    banked, turn = state
    if hold:
        return [(1, ((banked + turn) % 400, 0), turn)]
    return [(1 / 6, (banked, min(turn + die, 200) if die > 1 else 0), 0) for die in range(1, 7)]


def function_row(step: Any, actions: list[Any], initial: Any) -> list[object]:
    def build() -> mdpsolve.Model:
        return mdpsolve.from_function(step, actions=actions, initial=initial, discount=0.9)

    def call() -> None:
        for state in states:
            for action in actions:
                step(state, action)

    states = list((model := build()).states)
    built, called = np.min([[harness.best_time(work, 1) for work in (build, call)] for _ in range(5)], axis=0).tolist()
    return [step.__name__, len(states), model.dynamics.P.nnz, built, called, built / called]


def family_row(document: Document, name: str) -> list[object]:
    model, arrays = mdpsolve.load(document), families.generate(name)
    ours, theirs = (mdpsolve.solve(each) for each in (model, arrays.model()))
    assert np.abs(ours.values - theirs.values).max() <= ours.gap + theirs.gap
    # Taking turns gives both the same share of whatever else the machine is doing.
    builders = (lambda: mdpsolve.load(document), lambda: families.generate(name))
    rules, plain = np.min([[harness.best_time(build, 1) for build in builders] for _ in range(5)], axis=0).tolist()
    return [name, model.dynamics.P.nnz, rules, plain, rules / plain]


def million() -> str:
    document = queues(1000)
    size, seconds = (
        size_before_building(lambda: mdpsolve.load(document)),
        harness.best_time(lambda: mdpsolve.load(document), 1),
    )
    model = mdpsolve.load(document)
    P = model.dynamics.P
    held = (P.data, P.indices, P.indptr, model.dynamics.reward, model.first, model.action, model.payoff)
    final = sum(array.nbytes for array in held)
    peak = harness.peak_memory(f"import json, mdpsolve\nmdpsolve.load(json.loads({json.dumps(document)!r}))")
    return (
        f"The two queues, with room for 1,000 in each, have {P.nnz:,} transitions and are built in {seconds:.2g} s. "
        f"Their arrays take {final / 1e6:.0f} MB, estimated beforehand at {size.bytes / 1e6:.0f}, and the whole "
        f"process peaks at {peak / 1e6:.0f}."
    )


def main() -> None:
    rows = [family_row(family(), family.__name__) for family in (queues, inventory, savings, maintenance)]
    rental = mdpsolve.load(car_rental())
    renting = harness.best_time(lambda: mdpsolve.load(car_rental()))
    harness.publish(
        "rules",
        "Building models",
        "## Beside array generators",
        "Four benchmark families, each written as rules and as a numpy generator. The time for rules covers all of "
        "`mdpsolve.load`, checks included; the generator's covers only making the arrays. "
        "Both give the same values, within the proven gaps.",
        harness.table(["Family", "Transitions", "Rules (s)", "Generator (s)", "Ratio"], rows),
        "The car rental of Sutton and Barto (2018, example 4.2) has four independent Poisson variables, and so "
        f"{len(rental.action) * 21**4:,} joint draws. It is built in {renting:.2g} s.",
        "## A draw that is a vector",
        "A stock of platelets has 3,087 states, 21 orders, and 115 million joint draws of a multinomial delivery and a "
        "demand. In a fresh process, loading includes importing `scipy.stats`, and "
        "solving includes importing numba.",
        harness.table(["Process", "Load (s)", "Solve (s)"], platelet_rows()),
        "## From a function",
        "All of `from_function`, beside a bare loop that calls `step` for every pair and drops what it gives.",
        harness.table(
            ["Function", "States", "Transitions", "Build (s)", "Calls alone (s)", "Ratio"],
            [
                function_row(tandem, [False, True], (0, 0)),
                function_row(dice, [False, True], (0, 0)),
                function_row(sales, list(range(10)), 0),
                function_row(corridor, [-1, 1], 0),
            ],
        ),
        "## A million states",
        million(),
    )


if __name__ == "__main__":
    main()
