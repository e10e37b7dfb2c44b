"""Code that runs on both runtimes. MXNet's environment has NumPy and SciPy, and nothing else to import."""
