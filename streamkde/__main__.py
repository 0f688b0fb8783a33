"""`python -m streamkde` is the `streamkde` command."""

from streamkde.cli import main

if __name__ == "__main__":
    main()
