"""Measures Opsmith beside its peers, and writes the figures of the performance page. Run `nox -s bench`."""
