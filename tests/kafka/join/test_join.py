"""The join beside a plain dict, with saves at any moment."""

from types import SimpleNamespace

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from streamkde.kafka.join import Join, Kind, Store

IDS = [b"%d" % number for number in range(6)]
ACTIONS = st.tuples(st.sampled_from(["add", "add", "join", "expire", "save"]), st.sampled_from(IDS))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(ACTIONS, max_size=60))
def test_saves_change_nothing(actions):
    store = Store(None, "")
    join, expected = Join(store), {}
    for step, (action, identity) in enumerate(actions):
        found = join.get(identity)
        if action == "add":
            record = SimpleNamespace(topic="t", partition=0, offset=0, key=None, value=b"%d" % step)
            join.add(identity, Kind.EVENT, record, replacing=found)
            expected.pop(identity, None)
            expected[identity] = record.value
        elif action == "join" and found:
            join.mark_joined(identity, found)
            expected[identity] = None
        elif action == "expire" and expected:
            oldest = join.oldest()
            assert oldest.value == expected.pop(next(iter(expected)))
            join.remove_oldest(oldest)
        elif action == "save":
            with store.transaction():
                store.add_block(b"block", join.summary.next, join.changes())
                store.set_summary(msgspec.json.encode(join.summary))
            join = Join(store)
        assert {each: join.get(each).value for each in IDS if join.get(each)} == expected
        assert join.summary.counts[Kind.EVENT] == sum(map(bool, expected.values()))
        assert (join.oldest() is None) == (not expected)
    store.close()


def test_replicas_that_share_a_folder_take_a_file_each(tmp_path):
    first, second = Store(tmp_path, "job"), Store(tmp_path, "job")
    with first.transaction():
        first.set_note("offset", 7)
    assert second.note("offset") is None
    first.close()
    assert Store(tmp_path, "job").note("offset") == 7
