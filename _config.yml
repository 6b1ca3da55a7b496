title: Generative models that survive bad input
author: The mvtut contributors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", _build, runs, mvtut-chapters, "**/.ipynb_checkpoints"]

execute:
  # scripts/build_book.py fills this cache, so that nothing executes twice.
  execute_notebooks: cache
  cache: _build/.jupyter_cache
  timeout: 1800

parse:
  myst_enable_extensions: [dollarmath]

launch_buttons:
  notebook_interface: jupyterlab
  binderhub_url: ""

sphinx:
  extra_extensions: [sphinx-mathjax-offline, sphinx.ext.autodoc, sphinx.ext.napoleon]
  local_extensions: {site_hooks: scripts}
  recursive_update: true
  config:
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_theme_options:
      navbar_persistent: []  # or there are two search buttons
    autodoc_default_options:
      members: true
      undoc-members: true
      member-order: bysource
      exclude-members: >-
        extra_repr, set_fit_request, set_predict_request,
        set_predict_proba_request, set_score_request, set_transform_request
    autodoc_inherit_docstrings: false
    autodoc_typehints: none  # NumPy's ArrayLike alone fills three lines
    add_module_names: false
    strip_signature_backslash: true  # or steps_ loses its underscore
    toc_object_entries: false
    napoleon_use_ivar: true
    default_role: literal
    myst_heading_anchors: 3
    nb_execution_raise_on_error: true
    nb_render_markdown_format: myst
    # A widget is dead without a kernel, so show each slider's HTML instead.
    nb_mime_priority_overrides:
      - [html, application/vnd.jupyter.widget-view+json, null]
