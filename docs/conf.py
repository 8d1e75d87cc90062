project = "skaam"
copyright = "the skaam developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,_MetadataRequester,_SetOutputMixin,TransformerMixin,ClassifierMixin",
    "exclude-members": "set_fit_request,set_score_request,set_output",
}
napoleon_use_ivar = True
