"""One module for each format. Each yields `Cells` or `Records`, a block at a time."""
