"""``python -m opsmith`` is the ``opsmith`` command."""

from ._cli import main

if __name__ == "__main__":
    main(prog_name="opsmith")
