project = "treemorph"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = "treemorph"
html_show_copyright = False
default_role = "py:obj"
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True


def skip_metadata_routing(app, what, name, member, skip, options):
    """scikit-learn gives every estimator these methods, with links into its own manual."""
    return True if name.endswith(("_request", "_metadata_routing")) else None


def setup(app):
    app.connect("autodoc-skip-member", skip_metadata_routing)
