project = "skaam"
copyright = "the skaam developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
html_theme = "furo"
myst_heading_anchors = 3
default_role = "code"
smartquotes = False  # docstrings quote Python strings
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,_MetadataRequester,_SetOutputMixin,TransformerMixin,ClassifierMixin",
    "exclude-members": "set_fit_request,set_score_request,set_output",
}
numpydoc_show_class_members = False  # autodoc lists them
