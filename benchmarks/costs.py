"""What the default costs where its cost is most likely to hurt.

Run `python -m benchmarks.costs`. Each row is predicted and then learned, after compiling. Times are
the processor's, and are also given in rows of river's adaptive random forest on ten features.
"""

import time
import tracemalloc

import numpy as np
from river import feature_extraction, forest, linear_model

from benchmarks.cliffs import FEW_ROWS, make_stream, markdown
from benchmarks.record_streams import tickets
from streamkde import DensityClassifier

YOUNG_MODELS = 200


def row_times(model, records, labels):
    times = []
    for x, y in zip(records, labels, strict=True):
        start = time.process_time()
        model.predict_proba_one(x)
        model.learn_one(x, y)
        times.append(time.process_time() - start)
    return np.array(times)


def stream_times(make=DensityClassifier, **shape):
    stream = make_stream(**shape)
    return row_times(make(), stream.dicts(), stream.y.tolist())


def small_batches():
    """Seconds a row, once the stores are full."""
    model, stream = DensityClassifier(), make_stream(rows=7000)
    model.learn_many(*stream.part(0, 5000))
    parts = [stream.part(at, at + FEW_ROWS) for at in range(5000, 7000, FEW_ROWS)]
    start = time.process_time()
    for part in parts:
        model.predict_proba_learn_many(*part)
    return (time.process_time() - start) / 2000


def young_model():
    """The seconds to make one and teach it 50 rows of 5 features, and its bytes."""
    stream = make_stream(features=5, classes=2, rows=50)
    rows = list(zip(stream.dicts(), stream.y.tolist(), strict=True))

    def make():
        model = DensityClassifier()
        for x, y in rows:
            model.learn_one(x, y)
        return model

    start = time.process_time()
    for _ in range(YOUNG_MODELS):
        make()
    seconds = (time.process_time() - start) / YOUNG_MODELS
    tracemalloc.start()
    models = [make() for _ in range(YOUNG_MODELS)]
    size = tracemalloc.get_traced_memory()[0] / len(models)
    tracemalloc.stop()
    return seconds, size


def text():
    """Seconds a row of two classes: ours, and those of `TFIDF | LogisticRegression`."""
    frame = tickets()
    texts, labels = frame["note"].tolist(), (frame["label"] < 2).tolist()
    peer = feature_extraction.TFIDF() | linear_model.LogisticRegression()
    ours = row_times(DensityClassifier(), [{"note": each} for each in texts], labels)
    return ours.mean(), row_times(peer, texts, labels).mean()


def main():
    stream_times(features=20)  # compiles
    unit = stream_times(lambda: forest.ARFClassifier(seed=1)).mean()
    (our_text, their_text), (young, size) = text(), young_model()
    wide = np.minimum(*(stream_times(features=500, rows=9000) for _ in range(2)))
    seconds = {
        "a row of 10 features": stream_times().mean(),
        f"the same in pandas batches of {FEW_ROWS}": small_batches(),
        "a row of 784 features, 10 classes": stream_times(features=784, classes=10).mean(),
        "a row of 128 features, 1,000 classes": stream_times(features=128, classes=1000).mean(),
        "the slowest of 9,000 rows of 500 features": wide.max(),
        "a row of text": our_text,
        "the same by river's `TFIDF \\| LogisticRegression`": their_text,
        f"a new model and 50 rows of 5 features ({size / 1e3:.0f} kB)": young,
    }
    lines = [[name, f"{1e6 * each:,.0f}", f"{each / unit:.2f}"] for name, each in seconds.items()]
    print(markdown("Costs of the default:", ["Work", "µs", "In rows of ARF"], lines))


if __name__ == "__main__":
    main()
