"""Where a new job starts reading."""

from datetime import UTC, datetime

import pytest

from tests.kafka.lab import DAY, PATIENCE, make_rows, trained

ROWS = make_rows(40)
FIRST_DAY = int(datetime(2026, 3, 1, tzinfo=UTC).timestamp() * 1000)


@pytest.mark.parametrize("service", ["learner", "server"])
@pytest.mark.parametrize(("start", "first"), [("latest", 30), (datetime(2026, 3, 11), 10)])
def test_a_start_holds_for_a_new_job_only(lab, service, start, first):
    trained(ROWS).save(lab.model)
    lab.create(lab.events)
    for rows, at in ((ROWS[:30], lambda number: FIRST_DAY + number * DAY), (ROWS[30:], FIRST_DAY)):
        lab.send(rows, at=at)
        lab.start(getattr(lab, service)(start=start, stop_at_end=True)).result(PATIENCE)
    assert [result["offset"] for result in lab.read()] == [*range(first, 40)]
