import pytest

from streamkde.files import Reader
from streamkde.records import Roles


@pytest.fixture
def column(read):
    """The values that a column of cells is read as."""

    def column(*cells, separator="\t", roles=None, **spelling):
        text = f"x{separator}label\n" + "".join(f"{cell}{separator}a\n" for cell in cells)
        return [record.get("x") for record in read(text, roles, **spelling)]

    return column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1,234", ".5", "1e3", "+2"], [1234.5, 1234, 0.5, 1000, 2]),
        (["1.234,5", "1.234", "1 234", "0,5"], [1234.5, 1234, 1234, 0.5]),
        (["$3", "(2.5)", "\u22124", "50%", "7 €"], [3, -2.5, -4, 0.5, 7]),
        (["1", "NaN", "None", "?", "#N/A"], [1, None, None, None, None]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["TRUE", "false", ""], [True, False, None]),
        (["none", "gold", "3", "tin"], ["none", "gold", "3", "tin"]),
        (["1970-01-01T02:00:00+01:00", "-", "soon"], ["1970-01-01T02:00:00+01:00", None, "soon"]),
        (["1", "2-10", "1", "11-100", "1,000.5"], [1, "2-10", 1, "11-100", 1000.5]),
        (["1.5", "2.5", "3,5"], [1.5, 2.5, "3,5"]),
        (["75001", "01234", "0x1F", "1" * 20, "7"], [75001, "01234", "0x1F", "1" * 20, 7]),
        (["\uff11\uff0e\uff15", "2"], [1.5, 2]),
        (["2024/01/31 09:00", "1 Feb 2024"], ["2024-01-31T09:00:00", "2024-02-01T00:00:00"]),
        (["1", "2", "12E3456"], [1, 2, "12E3456"]),
    ],
)
def test_cells_are_read_as_meant(column, cells, values):
    assert column(*cells) == values


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "-inf"], "line 3, column 'x': '-inf' is not a finite number"),
        (["12", "1,234"], "line 3.*could be 1234 or 1.234; give --decimal"),
        (["01/02/2024"], "line 2.*--date-format"),
    ],
)
def test_doubt_stops_with_the_line_and_the_remedy(column, cells, message):
    with pytest.raises(ValueError, match=message):
        column(*cells)


@pytest.mark.parametrize("form", ["{} kg", "{}m2", "'{}", "{}*", "USD {}", "\u200b{}", "{} °C"])
def test_numbers_that_all_carry_one_unit_or_mark_are_numbers(column, form):
    values = [number / 4 for number in range(-6, 14)]
    assert column(*map(form.format, values), "unknown") == [*values, "unknown"]


@pytest.mark.parametrize("names", [[f"user_{n}" for n in range(20)], ["3G", "4G", "5G"]])
def test_names_with_digits_stay_names(column, names):
    assert column(*names) == names


def test_a_column_declared_numeric_takes_nothing_else(column):
    roles = Roles("label", numeric=("x",))
    assert column("007", "1,5", roles=roles) == [7, 1.5]
    with pytest.raises(ValueError, match="line 3, column 'x': 'oops' is not a number"):
        column("1", "oops", roles=roles)


def test_a_column_that_starts_with_words_may_turn_to_numbers(column, blocks):
    later = [f"{number},5" for number in range(40)]
    assert column(*["unknown"] * 30, *later)[-1] == 39.5


def test_options_settle_the_doubt(column):
    assert column("1,234", decimal=",") == [1.234]
    assert column("1,234", decimal=".") == [1234]
    assert column("02/01/1970", date_format="%d/%m/%Y") == ["1970-01-02T00:00:00"]
    assert column("02/01/1970 9:30 PM", date_format="%d/%m/%Y %H:%M") == ["1970-01-02T21:30:00"]
    assert column("007", "1", "x", roles=Roles("label", categorical=("X",))) == ["007", "1", "x"]


def test_a_point_before_three_digits_is_in_doubt_only_among_semicolons(column):
    assert column("1.234", separator=",") == [1.234]
    with pytest.raises(ValueError, match="--decimal"):
        column("1.234", separator=";")


def test_one_column_shows_the_decimal_mark_of_another(read):
    assert read("a;b;label\n1,234;0,5;x\n") == [{"a": 1.234, "b": 0.5, "label": "x"}]


def test_a_column_may_start_empty_or_whole(column, blocks):
    assert column(*[""] * 30, *["1"] * 30, "2.5") == [None] * 30 + [1] * 30 + [2.5]


def test_labels_have_their_natural_type(read):
    labels = [row.get("label") for row in read("x,label\n1,7\n1,7.0\n1,False\n1,007\n1,n/a\n")]
    assert [(label, type(label)) for label in labels[:4]] == [
        (7, int),
        (7, int),
        (False, bool),
        ("007", str),
    ]
    assert labels[4] is None


@pytest.mark.parametrize("step", [0.37, 3])
def test_a_continuous_target_is_explained(read, step):
    text = "x,label\n" + "".join(f"1,{row * step}\n" for row in range(80))
    with pytest.raises(ValueError, match="'label' looks continuous, with 80 different numbers"):
        read(text)
    assert len(read(text, Roles("label", categorical=("label",)))) == 80


def test_weights(read):
    roles = Roles("label", weight="w")
    assert [row["w"] for row in read("w,label\n2.5,a\n,b\n", roles)] == [2.5, 1]
    with pytest.raises(ValueError, match="line 3, column 'w': '-1' is negative"):
        read("w,label\n1,a\n-1,b\n", roles)


def test_a_name_that_no_column_has_is_refused(read):
    with pytest.raises(ValueError, match="no column is named 'idd'; did you mean 'id'"):
        read("id,label\n1,a\n", Roles("label", ignore=("idd",)))


def test_a_trained_model_says_what_the_columns_are(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("Title\nZIP,size,note\n75001,2,1.5\n")
    reader = Reader(path, features={"zip": "category", "size": "number"}, only_features=True)
    assert list(reader.records()) == [{"zip": "75001", "size": 2}]
    assert reader.columns["note"].describe() == "ignored"
