"""Builds the API reference in build/api, with pdoc."""

from pathlib import Path

import pdoc

import streamkde

MODULES = ["archive", "kafka", "records", "replay", "sklearn", "spark"]  # and `streamkde` itself

if __name__ == "__main__":
    for name in streamkde.__all__:  # pdoc does not see names that are imported on first use
        setattr(streamkde, name, getattr(streamkde, name))
    pdoc.render.configure(docformat="numpy", show_source=False)
    modules = (f"streamkde.{module}" for module in MODULES)
    pdoc.pdoc("streamkde", *modules, output_directory=Path("build/api"))
