"""The floor, which any layer may use: the native core, dtypes, settings, files and the wording of errors."""
