"""MXNet's file formats: symbol JSON for a graph, and .params for arrays. We have none of our own."""
