"""The generated stream that the mature models in this folder learned, and are judged on.

It draws on `random.random` alone, whose sequence Python keeps from release to release.
"""

import datetime as dt
import math
import random
import statistics

LEARNED, JUDGED = 30_000, 3000


def orders(rows=LEARNED + JUDGED):
    """Numbers, gaps, two times, categories, a declared one, and tags that leave out their zeros."""
    draw = random.Random(1).random

    def normal():
        return statistics.NormalDist().inv_cdf(draw() * 0.9998 + 0.0001)

    for index in range(rows):
        amount, age, country, shop = normal(), normal(), int(draw() ** 2 * 12), int(draw() * 200)
        tags, opened = {int(draw() * 10) for _ in range(2)}, draw()
        x = {
            "at": dt.datetime(2025, 1, 1) + dt.timedelta(minutes=3 * index),
            "opened": dt.date(2015, 1, 1) + dt.timedelta(days=int(3000 * opened)),
            "amount": round(30 * math.exp(amount), 2),
            "age": int(45 + 10 * age) if draw() > 0.1 else None,
            "country": f"country {country}",
            "size": str(int(draw() * 3)),
            "shop": 1000 + shop,
            **{f"tag{tag}": 1 for tag in sorted(tags)},
        }
        risk = amount * (1 if country % 3 else -1) + math.sin(2 * age) + 1.5 * (opened - 0.5)
        risk += (shop % 4 == 0) + (3 in tags) - (7 in tags) + 0.5 * int(x["size"]) + 0.4 * normal()
        yield x, "refund" if risk > 2 else "review" if risk > 1 else "ok"


def log_loss(model, rows):
    return statistics.fmean(-math.log(max(model.predict_proba_one(x)[y], 1e-9)) for x, y in rows)
