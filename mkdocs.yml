site_name: hazardbench
use_directory_urls: false  # so that site/index.html also opens as a file
exclude_docs: tools/
watch: [bench/hazardbench, methods/sparsehazard]
hooks: [docs/tools/hooks.py]
extra_css: [style.css, code.css]

theme:
  name: readthedocs
  highlightjs: false  # It would need the network.

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: { pygments_lang_class: true }
  - pymdownx.superfences
  - toc: { toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [bench, methods]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_labels: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Start here:
      - tutorials/reproduce-a-paper.md
      - tutorials/compare-your-method.md
      - tutorials/build-a-signature.md
      - choosing.md
  - Comparing methods:
      - study-files.md
      - designs.md
      - cohorts.md
      - own-method.md
      - metrics.md
      - running.md
      - reports.md
      - gate.md
  - Analysing a cohort:
      - own-data.md
      - fit-and-predict.md
      - model-report.md
      - other-cohorts.md
  - The library:
      - estimators.md
      - auto-cox.md
      - cox-bma.md
      - penalised-cox.md
      - survemvs.md
      - gsslasso.md
      - other-selectors.md
      - preparation.md
  - Reference:
      - reference/study-keys.md
      - reference/commands.md
      - reference/estimators.md
      - reference/preprocessing.md
      - reference/python.md
  - Evidence:
      - error-rates.md
      - The reports: reports/README.md
      - reports/speed.md
  - Contributing:
      - architecture.md
      - benchmarks.md
