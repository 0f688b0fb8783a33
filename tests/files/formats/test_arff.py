import pytest

HEADER = """% A comment, with commas
@RELATION 'moa.streams -i 1'

@attribute 'sepal length' numeric
@attribute town {Lyon,'Le Mans, Sarthe',"l'Isle"}
@ATTRIBUTE label {a, b}

@data
"""


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("1.5,Lyon,b", [1.5, "Lyon", "b"]),
        ("1.5,Lyon,b,", [1.5, "Lyon", "b"]),
        ("?, 'Le Mans, Sarthe', b % a remark", [None, "Le Mans, Sarthe", "b"]),
        (r"1,'l\'Isle',?", [1, "l'Isle", None]),
        ("1\tLyon\tb", [1, "Lyon", "b"]),
        ("{0 2.5, 2 b}", [2.5, "Lyon", "b"]),
        ("{}", [0, "Lyon", "a"]),
    ],
)
def test_rows_as_weka_and_moa_write_them(read, line, values):
    expected = dict(zip(("sepal length", "town", "label"), values, strict=True))
    assert read(f"{HEADER}\n% more\n{line}\n") == [expected]


@pytest.mark.parametrize("line", ["1,Lyon", "{7 1}", "1,'Lyon,a"])
def test_a_fault_names_its_line(read, line):
    with pytest.raises(ValueError, match="line 10"):
        read(f"{HEADER}1,Lyon,a\n{line}\n")
