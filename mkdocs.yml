site_name: senseline
use_directory_urls: false  # The site then opens straight from its folder.
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: site/
hooks: [docs/site/pages.py]
markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false  # Parameters that share a description are listed together.
            docstring_section_style: list
            members_order: source
            merge_init_into_class: true
            show_source: false
nav:
  - index.md
  - getting-started.md
  - Subjects: [orb.md, stereo.md, doa.md, conv.md]
  - Interfaces: [library.md, cli.md, native.md, cuda.md, files.md]
  - Hardware: [hardware.md, orb_core.md, music_core.md, datasheets.md]
  - performance.md
  - examples.md
  - API reference:
      [api/orb.md, api/cameras.md, api/native.md, api/doa.md, api/conv.md, api/io.md, api/hw.md, api/cores.md, api/datasheet.md, api/boxes.md, api/specimens.md, api/compiling.md, api/targets.md]
  - Development: [architecture.md, CONTRIBUTING.md, CHANGELOG.md, NOTICE.md]
