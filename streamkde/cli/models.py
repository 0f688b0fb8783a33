"""`inspect` and `merge`: saved models."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import streamkde
from streamkde.cli import options
from streamkde.cli.console import announce_compiling, print_json
from streamkde.cli.outputs import check_outputs

ModelFiles = Annotated[
    list[Path], typer.Argument(metavar="MODEL...", help="Models that learned different rows.")
]
Output = Annotated[
    Path, typer.Option("--output", "--save", "-o", metavar="FILE", help="The merged model.")
]


def inspect(
    model_file: options.ModelFile, imports: options.Imports = None, as_json: options.Json = False
) -> None:
    """Show what a saved model has learned, and its settings."""
    from streamkde.cli.density import describe_density
    from streamkde.cli.summary import print_model
    from streamkde.replay.result import decision_settings

    with announce_compiling():
        model = options.load_model(model_file, imports)
        importances = model.feature_importances
        facts = {
            "density": describe_density(model.density),
            "rows": model.rows,
            "model_bytes": model._raw_memory_usage,
            **decision_settings(model),
            "classes": [{"label": label, "count": n} for label, n in model.class_counts.items()],
            "features": {
                name: {"kind": kind, "importance": importances.get(name, 0.0)}
                for name, kind in model.features.items()
            },
            "estimators": model.estimator_weights,
        }
    (print_json if as_json else print_model)(facts)


def merge(model_files: ModelFiles, output: Output, imports: options.Imports = None) -> None:
    """Join saved models into one, as if it had seen all their rows."""
    if len(model_files) < 2:
        raise ValueError("give at least two models to merge")
    check_outputs(model=output)
    models = (options.load_model(path, imports) for path in model_files)
    with announce_compiling():
        merged = streamkde.merge(models)
        merged.save(output)
    print(f"Merged {len(model_files)} models, {merged.rows:,} rows in all, into {output}")
