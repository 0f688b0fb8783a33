"""A rare class, caught with a loss table and rejection.

    python demos/rare_class.py

One payment in 200 is a fraud. A missed fraud costs 100, blocking a good payment costs 5, and
asking a person to look costs 1. The model is the same each time: only its decisions differ.
"""

import numpy as np

from streamkde import DensityClassifier

ROWS = 40_000
LOSS = {("ok", "fraud"): 100, ("fraud", "ok"): 5}  # (answer, truth): cost
ASKING = 1
MODELS = {
    "most probable class": DensityClassifier(),
    "least expected loss": DensityClassifier(loss=LOSS),
    "... or ask a person": DensityClassifier(loss=LOSS, reject_cost=ASKING, reject_label="ask"),
}


def payments():
    random = np.random.default_rng(0)
    for fraud in random.random(ROWS) < 1 / 200:
        payment = {
            "amount": random.lognormal(3 + 1.5 * fraud, 0.9),
            "hour": random.normal(4 if fraud else 14, 4) % 24,
            "channel": "web" if random.random() < (0.9 if fraud else 0.4) else "shop",
        }
        yield payment, "fraud" if fraud else "ok"


missed, costs = {}, {}
print(f"{'':22}{'frauds missed':>15}{'good blocked':>14}{'asked':>8}{'cost':>9}")
for name, model in MODELS.items():
    outcomes = []
    for payment, label in payments():
        outcomes.append((model.predict_one(payment), label))
        model.learn_one(payment, label)
    missed[name], blocked = outcomes.count(("ok", "fraud")), outcomes.count(("fraud", "ok"))
    asked = sum(answer == "ask" for answer, _ in outcomes)
    costs[name] = sum(LOSS.get(outcome, 0) for outcome in outcomes) + ASKING * asked
    share = f"{missed[name]} of {model.class_counts['fraud']:.0f}"
    print(f"{name:22}{share:>15}{blocked:14,}{asked:8,}{costs[name]:9,}")
