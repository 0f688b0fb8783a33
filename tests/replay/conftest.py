import pytest

from streamkde import DensityClassifier
from streamkde.files import Reader
from streamkde.records import Roles
from streamkde.replay import replay


@pytest.fixture
def play(tmp_path):
    """Replay a pandas frame whose target is `label`, from a CSV file or from JSON Lines."""

    def play(frame, model=None, *, as_json=False, time=None, label_time=None, **settings):
        path = tmp_path / "stream"
        if as_json:
            frame.to_json(path, orient="records", lines=True, date_format="iso")
        else:
            frame.to_csv(path, index=False)
        reader = Reader(path, Roles("label"), time=time, label_time=label_time)
        return replay(model or DensityClassifier(), reader, **settings)

    return play
