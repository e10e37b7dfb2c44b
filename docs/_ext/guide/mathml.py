"""Turns formulas into MathML during the build, so that a page needs no script to show them."""

import re
from xml.etree import ElementTree

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.math import get_node_equation_number
from sphinx.util.typing import ExtensionMetadata
from sphinx.writers.html5 import HTML5Translator

logger = logging.getLogger(__name__)


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_html_math_renderer("mathml", (_visit_inline, None), (_visit_block, None))
    return {"parallel_read_safe": True}


def _visit_inline(writer: HTML5Translator, node: nodes.math) -> None:
    writer.body.append(_mathml(node, "inline"))
    raise nodes.SkipNode


def _visit_block(writer: HTML5Translator, node: nodes.math_block) -> None:
    writer.body.append(writer.starttag(node, "div", CLASS="formula") + _mathml(node, "block"))
    if node.get("number"):
        writer.body.append(f"<span>({get_node_equation_number(writer, node)})</span>")
    writer.body.append("</div>\n")
    raise nodes.SkipNode


def _mathml(node: nodes.Element, display: str) -> str:
    # The converter knows this layout only under the name align*.
    latex = re.sub(r"\\(begin|end)\{aligned\}", r"\\\1{align*}", node.astext())
    try:
        mathml = convert(latex, display=display)
        text = "".join(ElementTree.fromstring(mathml).itertext())
    except Exception as error:  # the converter's errors have no base class of their own
        logger.error("cannot convert the formula %r: %r", latex, error, location=node)
        return ""
    if unknown := re.search(r"\\[A-Za-z]+", text):
        logger.error("unknown command %s in a formula", unknown[0], location=node)
    return mathml
