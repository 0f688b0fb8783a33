import copy

import pytest

from streamkde.records import Example, Roles


def test_each_field_goes_where_its_role_says():
    roles = Roles("label", ignore=("id",), categorical=("zip",), weight="w")
    record = {"id": 1, "zip": 75001.0, "size": 2.5, "town": " Lyon ", "w": 3, "label": "ok"}
    before = copy.deepcopy(record)
    assert roles.split(record) == Example({"zip": "75001", "size": 2.5, "town": "Lyon"}, "ok", 3.0)
    assert record == before


def test_nested_objects_get_dotted_names_and_are_ignored_whole():
    record = {"a": {"b": {"c": 1}}, "meta": {"id": 7}, "metal": 2, "y": {"z": True}}
    assert Roles("y.z", ignore=("meta",)).split(record) == ({"a.b.c": 1, "metal": 2}, True, 1.0)


def test_an_exact_name_beats_another_letter_case():
    assert Roles("label").split({"LABEL": "a"}).y == "a"
    assert Roles("label").split({"Label": 1, "label": "b"})[:2] == ({"Label": 1}, "b")
    with pytest.raises(ValueError, match="could mean 'Label' or 'LABEL'"):
        Roles("label").split({"Label": 1, "LABEL": 2})


@pytest.mark.parametrize("record", [{}, {"y": None}, {"y": ""}, {"y": "N/A"}, {"y": float("nan")}])
def test_a_record_may_have_no_label(record):
    assert Roles("y").split(record).y is None


@pytest.mark.parametrize(("given", "label"), [(1.0, 1), (True, True), ("1", "1"), (0, 0)])
def test_labels_keep_their_natural_type(given, label):
    y = Roles("y").split({"y": given}).y
    assert (y, type(y)) == (label, type(label))


def test_iso_times_become_seconds():
    x = Roles().split({"naive": "1970-01-02", "zoned": "1970-01-01T02:00:00+01:00"}).x
    assert x == {"naive": 86400, "zoned": 3600}


@pytest.mark.parametrize("record", [{"w": -1}, {"w": "heavy"}, {"w": 10**400}, {"y": [1]}])
def test_bad_labels_and_weights_are_refused(record):
    with pytest.raises(ValueError, match=r"the (weight|label)"):
        Roles("y", weight="w").split(record)


def test_features_are_an_allow_list_and_values_stay_raw():
    roles = Roles("y", features=("cart", "At"), text=("note",))
    record = {"cart": {"a": 1}, "at": "2024-01-01", "note": " hi ", "leak": 1, "y": "ok"}
    assert roles.select(record) == ({"cart.a": 1, "at": "2024-01-01", "note": " hi "}, "ok", 1.0)


def test_a_weight_may_be_spelled_in_a_string():
    assert Roles("y", weight="w").split({"w": "2.5"}).w == 2.5
