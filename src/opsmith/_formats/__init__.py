"""MXNet's file formats: symbol JSON for a graph, and .params for arrays. We have none of our own.

`params` reads and writes arrays. A graph is read in two steps: `saved_graph` checks the JSON, and
`symbol_json` gives its nodes their operators, after `legacy` has brought old ones up to date.
"""
