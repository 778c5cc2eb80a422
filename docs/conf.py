"""Sphinx's settings for the manual and the API reference: `make docs`.

The reference is generated from `__all__` of the modules that `api.rst` lists.
"""

import re

import nearkin
from nearkin.data import Learner

project = "nearkin"
release = nearkin.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
templates_path = ["_templates"]
exclude_patterns = ["_templates"]

# The pages link to each other's headings as they would on a code host.
myst_heading_anchors = 3
# Docstrings put code between single backticks, and the quotes of a "value" have to stay straight.
default_role = "literal"
smartquotes_action = "D"

autodoc_typehints = "none"
autosummary_ignore_module_all = False
autosummary_imported_members = True
# Methods that only the author of a learner needs: `extending.md` describes them, and scikit-learn its own.
autosummary_context = {"hidden": sorted({*vars(Learner), "__init__", "get_metadata_routing"} - {"explain"})}
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_rtype = False

html_theme = "furo"
html_title = f"nearkin {release}"
html_static_path = ["_static"]
html_css_files = ["wrap.css"]
html_show_copyright = False
html_copy_source = False

# A doctest, an indented block after "::", or inline code; or else a bar, which is the only group.
CODE_OR_BAR = re.compile(r">>>.*(?:\n.+)*|::\n(?:\n| +.*)+|``[^`]+``|`[^`]+`|(?<!\\)(\|)")


def escape_bars(app, what, name, obj, options, lines):
    """Let formulas write |a - b|, which reStructuredText would take for a substitution."""
    lines[:] = CODE_OR_BAR.sub(lambda found: r"\|" if found[1] else found[0], "\n".join(lines)).split("\n")


def shorten_inherited(app, what, name, obj, options, lines):
    """Keep one plain line of scikit-learn's methods, whose links and formulas would need the network."""
    if lines and (getattr(obj, "__module__", None) or "").startswith("sklearn."):
        summary = re.sub(r":\w+:`([^`<]+?)(?: <.*?>)?`", r"\1", lines[0])
        lines[:] = [f"{summary} Inherited from scikit-learn.", ""]


def setup(app):
    app.connect("autodoc-process-docstring", shorten_inherited)
    app.connect("autodoc-process-docstring", escape_bars)
