title: "corrloss: losses that couple the errors of similar samples"
author: the corrloss contributors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [_build, build, .uv, .venv, .git, .pytest_cache, "**.ipynb_checkpoints"]

execute:
  execute_notebooks: "off" # the pages show stored outputs, which nbval checks

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

bibtex_bibfiles: [book/references.bib]

sphinx:
  local_extensions:
    to_myst: book/tools
  config:
    # In place of Jupyter Book's list, whose sphinx_thebe throws a script error on every page.
    extensions:
      - myst_nb
      - jupyter_book
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_proof
      - sphinx_togglebutton
      - sphinx-mathjax-offline
      - sphinxcontrib.bibtex
      - to_myst # this and the next four are in book/tools
      - passages
      - downloads
      - moving_figures
      - mock_torch
    autodoc_typehints: none
    toc_object_entries_show_parents: hide
    strip_signature_backslash: true # keeps the last character of slack_
    napoleon_use_ivar: true
    napoleon_use_param: false
    napoleon_use_rtype: false
    bibtex_reference_style: author_year
    myst_heading_anchors: 3
    numfig_format: { figure: Figure %s }
    html_static_path: [book/_static]
    html_context: { default_mode: auto } # unset, the theme logs an error on every page
    html_css_files: [book.css]
    html_js_files: [book.js]
    html_theme_options:
      navbar_persistent: []
      repository_url: "" # set it to turn on the links to the repository, its issues and Binder
      repository_branch: main
    mathjax3_config:
      options: { menuOptions: { settings: { inTabOrder: false } } }
    nb_code_prompt_show: Show {type}
    nb_code_prompt_hide: Hide {type}
    nb_merge_streams: true
    nb_output_stderr: remove
