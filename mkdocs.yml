site_name: tmbpy
strict: true
use_directory_urls: false  # so that the site opens from its folder
theme:
  name: material
  font: false  # the site loads nothing from the network
  palette:
    primary: white
    accent: blue
  features: [navigation.sections, navigation.footer, toc.integrate, content.code.copy]
extra:
  generator: false
extra_css: [style.css]
hooks: [docs/hooks/building.py]
exclude_docs: |
  /hooks/
  /readme.png
nav:
  - Start:
      - Overview: index.md
      - install.md
      - first-fit.md
  - Tutorials:
      - tutorials/beta-regression.md
      - tutorials/beta-mixed.md
      - tutorials/trial.md
      - tutorials/stock-assessment.md
      - tutorials/pharmacokinetics.md
      - tutorials/survey-index.md
  - Guides:
      - convergence.md
      - slow.md
      - model-checks.md
      - parallel.md
  - Coming from R:
      - for-tmb-users.md
      - for-glmmtmb-users.md
      - packages.md
      - porting.md
  - Your own models:
      - fitting.md
      - language.md
      - multivariate.md
      - solvers.md
      - algebra.md
      - profiles.md
      - simulation.md
      - mcmc.md
  - Formulas:
      - glmm.md
      - formulas.md
      - families.md
      - structures.md
      - smooths.md
      - fields.md
      - means.md
  - Explanation:
      - laplace.md
      - standard-errors.md
      - why-fast.md
      - performance.md
      - accuracy.md
      - architecture.md
  - Reference:
      - api.md
      - distributions.md
      - library.md
      - command.md
      - file-format.md
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - attr_list
  - tables
  - toc:
      permalink: true
      toc_depth: 2
  - pymdownx.arithmatex:
      generic: true
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_if_no_docstring: true
            show_bases: false
            show_labels: false
            show_overloads: false
            show_attribute_values: false
            members_order: source
            docstring_section_style: list
            extensions: [griffe_sphinx]
            heading_level: 3
            separate_signature: true
            filters: ["!^_"]
