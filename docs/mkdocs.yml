# mkdocs build --strict -f docs/mkdocs.yml -d FOLDER, where FOLDER is outside the repository.
# The site mirrors the repository, so that one link serves both, and the README is its home page.
site_name: hepsearch_root
docs_dir: ..
exclude_docs: |
  /*
  !/README.md
  !/LICENSE
  !/docs/
  !/examples/
  !/css/
  !/img/
  !/js/
  !/hepsearch_root/examples/h4l/analysis.yml
  __pycache__/
  /docs/*.py
  /docs/mkdocs.yml
use_directory_urls: false

theme:
  name: readthedocs
  highlightjs: false  # it would come from another host
  navigation_depth: 3
extra_css: [docs/site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}

hooks: [site_reference.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [..]
          options:
            extensions: [site_reference.py]
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            show_source: false
            show_bases: false
            show_root_toc_entry: false
            heading_level: 1

nav:
  - Home: README.md
  - docs/tutorial.md
  - docs/glossary.md
  - How to:
      - docs/how-to/template-search.md
      - docs/how-to/bump-hunt.md
      - docs/how-to/grid.md
      - docs/how-to/eft.md
      - docs/how-to/datacard.md
      - docs/how-to/combination.md
  - Inputs:
      - docs/analysis-file.md
      - docs/cut-strings.md
      - docs/systematics.md
      - docs/shapes.md
      - docs/formulas.md
      - docs/histfactory.md
      - docs/combine.md
      - docs/roofit.md
      - docs/model.md
  - Methods:
      - docs/search.md
      - docs/methods.md
      - docs/bayes.md
      - docs/scans.md
      - docs/exclusion.md
      - docs/blind-design.md
      - docs/toys.md
  - Outputs:
      - docs/reports.md
      - docs/export.md
  - Interfaces:
      - docs/command-line.md
      - docs/python-api.md
  - Python reference: []  # filled by site_reference.py
  - The project:
      - docs/validation.md
      - docs/benchmarks.md
      - docs/architecture.md
      - docs/changelog.md
