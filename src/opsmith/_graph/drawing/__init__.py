"""Drawing a graph as SVG, with no program but Python.

picture.py decides what is shown, layout.py where it goes, and svg.py how it looks.
"""

from .picture import Picture, picture_of
from .svg import draw

__all__ = ["LARGEST_DRAWING", "Picture", "draw", "picture_of"]

LARGEST_DRAWING = 400  # nodes; a notebook shows a larger symbol by its name
