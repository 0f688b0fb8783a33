"""Streams of raw records, as frames with a `label` column: generated, or bundled with river."""

import numpy as np
import pandas as pd
from river import datasets
from scipy.special import expit

from benchmarks.streams import SEED, frame_of

ROWS = 8000
DAYS = 60


def skewed_ids(rng, count, size=ROWS):
    """A few are common and most are rare, by Zipf's law."""
    shares = 1 / np.arange(5, count + 5)
    return rng.choice(count, size, p=shares / shares.sum())


def moments(rng):
    """Rising times, as ISO 8601 strings, days and hours."""
    seconds = np.sort(rng.integers(DAYS * 86_400, size=ROWS))
    times = np.datetime64("2026-03-01T00:00:00") + seconds
    return times.astype(str), seconds // 86_400, seconds // 3600 % 24


def payments():
    """Fraud depends on the customer, the night, the amount, and a merchant's bad week."""
    rng = np.random.default_rng(SEED)
    times, days, hours = moments(rng)
    customers, merchants = skewed_ids(rng, 1500), skewed_ids(rng, 200)
    amounts, is_abroad = rng.lognormal(3.5, 1.1, ROWS), rng.random(ROWS) < 0.15
    is_breached = rng.random((200, DAYS // 7 + 1))[merchants, days // 7] < 0.04
    logits = rng.normal(-3.2, 1, 1500)[customers] + 3 * is_breached + 1.2 * (hours < 5)
    logits += is_abroad * np.log(amounts / 15)
    return pd.DataFrame(
        {
            "time": times,
            "customer": 100_000 + rng.permutation(1500)[customers],
            "merchant": [f"M{merchant}" for merchant in merchants],
            "amount": amounts.round(2),
            "country": np.where(is_abroad, rng.choice(["DE", "FR", "US"], ROWS), "PL"),
            "label": np.where(rng.random(ROWS) < expit(logits), "fraud", "ok"),
        }
    )


def deliveries():
    """Lateness depends on the route, the rush hour, the weight, and each depot's day."""
    rng = np.random.default_rng(SEED + 1)
    times, days, hours = moments(rng)
    routes, weights = skewed_ids(rng, 120), rng.gamma(2, 3, ROWS)
    logits = rng.normal(-1.5, 0.8, 120)[routes] + rng.normal(0, 1, (4, DAYS))[routes % 4, days]
    logits += 1.2 * np.isin(hours, [7, 8, 16, 17]) + 0.8 * (weights > 10)
    return pd.DataFrame(
        {
            "sent": times,
            "parcel": [f"P{number:x}" for number in rng.integers(2**40, size=ROWS)],
            "depot": [f"D{route % 4}" for route in routes],
            "route": [f"R{route}" for route in routes],
            "weight": np.where(rng.random(ROWS) < 0.1, np.nan, weights.round(1)),
            "label": np.where(rng.random(ROWS) < expit(logits), "late", "on time"),
        }
    )


def tickets():
    """Each of four teams has words of its own among common ones, and they slowly change."""
    rng = np.random.default_rng(SEED + 2)
    letters = list("abcdefghiklmnoprstuw")
    words = np.array(["".join(rng.choice(letters, rng.integers(3, 9))) for _ in range(3000)])
    teams, own_words, notes = rng.integers(4, size=ROWS), rng.integers(3000, size=(4, 400)), []
    for row, team in enumerate(teams):
        own = own_words[team, row // 40 + skewed_ids(rng, 200, rng.integers(1, 5))]
        note = np.r_[own, skewed_ids(rng, 3000, rng.integers(5, 15))]
        notes.append(" ".join(words[rng.permutation(note)]))
    channels = np.where(rng.random(ROWS) < 0.3 + 0.1 * teams, "mail", "chat")
    return pd.DataFrame({"note": notes, "channel": channels, "label": teams})


def default_streams():
    return {
        "payments (generated)": payments(),
        "deliveries (generated)": deliveries(),
        "tickets (generated)": tickets(),
        "phishing": frame_of(datasets.Phishing()),
        "image segments": frame_of(datasets.ImageSegments()),
        "bananas": frame_of(datasets.Bananas()),
    }
