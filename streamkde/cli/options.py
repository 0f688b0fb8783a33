"""Options that several commands share, and the objects built from them."""

from __future__ import annotations

import csv
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamkde.records import Roles, label_from_text

if TYPE_CHECKING:
    from streamkde import DensityClassifier


def option(flag: str, metavar: str, help: str, **settings: Any) -> Any:
    """An option that takes a value."""
    return typer.Option(flag, metavar=metavar, help=help, **settings)


# What the fields of a record are for.
Target = Annotated[str | None, option("--target", "NAME", "The field that holds the label.")]
Ignore = Annotated[list[str] | None, option("--ignore", "NAME,...", "Fields to leave out.")]
Categorical = Annotated[
    list[str] | None, option("--categorical", "NAME,...", "Fields whose numbers are categories.")
]
Numeric = Annotated[
    list[str] | None, option("--numeric", "NAME,...", "Fields that must hold numbers.")
]
Text = Annotated[list[str] | None, option("--text", "NAME,...", "Fields to read as free text.")]
Features = Annotated[
    list[str] | None, option("--features", "NAME,...", "Leave out all fields but these.")
]
Weight = Annotated[str | None, option("--weight", "NAME", "The field that holds a row's weight.")]

# How to read a file.
SOURCE_HELP = (
    "A CSV, TSV, JSON, Parquet, ARFF or .xlsx file, compressed or not; a folder or a pattern; "
    "- for standard input; or a dataset bundled with river, such as river:ImageSegments."
)
Source = Annotated[str, typer.Argument(metavar="SOURCE", help=SOURCE_HELP)]
Sources = Annotated[list[str], typer.Argument(metavar="SOURCE...", help=SOURCE_HELP)]
Limit = Annotated[int | None, option("--limit", "N", "Stop after N rows.", min=1)]
Encoding = Annotated[
    str | None, option("--encoding", "NAME", "The file's encoding, if not UTF-8: cp1252, utf-16.")
]
Decimal = Annotated[
    str | None, option("--decimal", "MARK", "The decimal mark, . or , if the file leaves doubt.")
]
DateFormat = Annotated[
    str | None, option("--date-format", "FORMAT", "For dates that are not ISO 8601: %d/%m/%Y.")
]

# The model.
Density = Annotated[
    str | None,
    option(
        "--density",
        "ESTIMATOR",
        "Instead of the self-tuning default: parzen, 'gaussian(covariance=shared)', "
        "'pool(naive, mixture(components=3))', or your own module:Class.",
    ),
]
Priors = Annotated[
    list[str] | None, option("--priors", "LABEL=P,...", "Priors to use instead of class counts.")
]
PriorHalfLife = Annotated[
    float | None, option("--prior-half-life", "ROWS", "Let the class counts forget.")
]
Loss = Annotated[
    list[str] | None,
    option("--loss", "ACTION:TRUTH=COST,...", "The cost of answering ACTION when TRUTH holds."),
]
RejectCost = Annotated[
    float | None, option("--reject-cost", "COST", "Abstain where the expected loss is higher.")
]
RejectLabel = Annotated[
    str | None, option("--reject-label", "LABEL", "The answer when abstaining.  [default: unsure]")
]
Imports = Annotated[
    list[str] | None,
    option("--import", "MODULE:CLASS", "An estimator of your own that a saved model uses."),
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model, or kafka:TOPIC.")]

Top = Annotated[
    int | None, option("--top", "K", "Give only the K most probable classes of a row.", min=1)
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead.")]


def build_roles(
    target: str | None = None,
    ignore: list[str] | None = None,
    categorical: list[str] | None = None,
    weight: str | None = None,
    numeric: list[str] | None = None,
    text: list[str] | None = None,
    features: list[str] | None = None,
) -> Roles:
    """The roles that the options of the same names give."""
    lists = map(_items, (numeric, text, features))
    return Roles(target, _items(ignore), _items(categorical), weight, *lists)


def build_model(
    density: str | None = None,
    priors: list[str] | None = None,
    prior_half_life: float | None = None,
    loss: list[str] | None = None,
    reject_cost: float | None = None,
    reject_label: str | None = None,
) -> DensityClassifier:
    """A new model, from --density and the decision options."""
    from streamkde import DensityClassifier
    from streamkde.cli.density import parse_density

    return DensityClassifier(
        parse_density(density) if density else None,
        priors=dict(map(_prior, _items(priors))) or None,
        prior_half_life=prior_half_life,
        loss=dict(map(_cost, _items(loss))) or None,
        reject_cost=reject_cost,
        reject_label=reject_label or "unsure",
    )


def imported_densities(imports: list[str] | None) -> list[type]:
    """The classes that --import names, for `streamkde.load(path, densities=...)`."""
    from streamkde.cli.density import import_density

    return [import_density(path) for path in _items(imports)]


def load_model(path: Path, imports: list[str] | None) -> DensityClassifier:
    """A saved model, in a file or in kafka:TOPIC. It may use the estimators that --import names."""
    from streamkde import load
    from streamkde.cli import service

    if topic := service.topic_of(path):
        return service.load_model(topic, imported_densities(imports))
    return load(path, densities=imported_densities(imports))


def _items(values: list[str] | None) -> tuple[str, ...]:
    """An option may be repeated, or hold a list. An item with a comma goes in double quotes."""
    rows = csv.reader(values or [], skipinitialspace=True)
    return tuple(item for row in rows for item in row if item)


def _prior(item: str) -> tuple[Hashable, float]:
    label, _, number = item.rpartition("=")
    try:
        return parse_label(label), float(number)
    except ValueError:
        raise ValueError(f"cannot read --priors {item!r}; write it like ok=0.9,fraud=0.1") from None


def _cost(item: str) -> tuple[tuple[Hashable, Hashable], float]:
    pair, _, number = item.rpartition("=")
    try:
        action, truth = next(csv.reader([pair], delimiter=":"))
        return (parse_label(action), parse_label(truth)), float(number)
    except ValueError:
        raise ValueError(f"cannot read --loss {item!r}; write it like ok:fraud=50") from None


def parse_label(text: str) -> Hashable:
    """A label as in a CSV cell. Single quotes keep it text, for JSON labels such as "1"."""
    label = text[1:-1] if text[:1] == text[-1:] == "'" else label_from_text(text)
    if label is None:
        raise ValueError("no label")
    return label
