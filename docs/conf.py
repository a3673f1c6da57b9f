"""Sphinx's settings. Neither the build nor the pages use the network."""

import sys
from pathlib import Path

import cultivars

sys.path.insert(0, str(Path(__file__).parent / "_ext"))

project = "cultivars"
release = cultivars.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "mathml", "reference"]

myst_enable_extensions = ["dollarmath"]
myst_dmath_allow_space = myst_dmath_allow_digits = False
myst_heading_anchors = 3
smartquotes_action = "De"  # dashes and ellipses, but straight quotes for Python's strings
highlight_language = "none"

default_role = "py:obj"
autodoc_default_options = {
    "members": True,
    "show-inheritance": True,
    "exclude-members": "result_type, rv_type",
}
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"cultivars {release}"
html_math_renderer = "mathml"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_copy_source = html_show_copyright = html_use_index = False
