site_name: tmbpy
theme:
  name: readthedocs
strict: true
nav:
  - index.md
  - Models:
      - fitting.md
      - language.md
      - distributions.md
      - multivariate.md
      - solvers.md
      - algebra.md
  - Formulas:
      - glmm.md
      - formulas.md
      - families.md
      - structures.md
      - smooths.md
      - fields.md
      - means.md
      - diagnostics.md
  - After the fit:
      - standard-errors.md
      - profiles.md
      - mcmc.md
      - simulation.md
      - model-checks.md
      - parallel.md
  - Coming from TMB:
      - for-tmb-users.md
      - packages.md
      - porting.md
  - Reference:
      - api.md
      - library.md
      - file-format.md
      - performance.md
      - architecture.md
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - tables
  - toc:
      permalink: true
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
            heading_level: 3
            separate_signature: true
            filters: ["!^_"]
