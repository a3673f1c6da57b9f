"""Equations as MathML, which browsers typeset with no script and no download."""

import re

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

SUBSCRIPT = re.compile(r"(?<=\w)_(\([^()]+\)|(?:[ijt]{1,2}|\d)(?![A-Za-z0-9_]))")


def _lower_subscripts(_: Sphinx, page: nodes.document, __: str) -> None:
    """Typeset the s_j and y_(t-1) of running text, which the source keeps easy to read."""
    for text in list(page.findall(nodes.Text)):
        if isinstance(text.parent, nodes.paragraph):
            parts = [
                nodes.subscript(text=part.strip("()")) if i % 2 else nodes.Text(part)
                for i, part in enumerate(SUBSCRIPT.split(text))
            ]
            text.parent.replace(text, parts)


def _write(translator: HTML5Translator, node: nodes.Element) -> None:
    display = "block" if isinstance(node, nodes.math_block) else "inline"
    translator.body.append(convert(node.astext(), display=display))
    raise nodes.SkipNode


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_html_math_renderer("mathml", (_write, None), (_write, None))
    app.connect("doctree-resolved", _lower_subscripts)
    return {"parallel_read_safe": True}
