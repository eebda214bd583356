site_name: evifuse
site_description: Multisensor data fusion that stays right when sensors fail
strict: true
use_directory_urls: false
exclude_docs: "*.py"
hooks: [docs/repository_files.py]

theme:
  name: readthedocs
  highlightjs: false  # It would come from another host, so Pygments colours the code.
extra_css: [site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - sane_lists
  - toc: {toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Start here: index.md
  - installing.md
  - Tutorials:
      - phone-activity.md
      - live-occupancy.md
      - drop-sensors.md
      - fuse-models.md
  - How-to guides:
      - choosing.md
      - timelines.md
      - report.md
      - scale.md
      - deployment.md
      - home-assistant.md
      - microcontroller.md
  - Reference:
      - command-line.md
      - tables.md
      - recordings.md
      - default-model.md
      - estimators.md
      - belief-functions.md
      - rules.md
      - messages.md
      - export.md
      - model-files.md
      - api.md
      - benchmarks.md
      - papers.md
  - The project:
      - architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
      - examples/README.md
