format: jb-book
root: book/index
parts:
  - caption: Before you start
    chapters:
      - file: book/notation
  - caption: "Part I: when the views don't match"
    numbered: 1
    chapters:
      - file: book/multiview/elbo
      - file: book/multiview/importance
      - file: book/multiview/views
      - file: book/multiview/irrelevant
      - file: book/multiview/digits
      - file: book/multiview/seeing
      - file: book/multiview/own-data
  - caption: "Part II: when pixels are missing"
    numbered: 1
    chapters:
      - file: book/energy/two-ways
      - file: book/energy/covariances
      - file: book/energy/mcrbm
      - file: book/energy/hmc
      - file: book/energy/learning
      - file: book/energy/patches
      - file: book/energy/deep
      - file: book/energy/inpainting
      - file: book/energy/recognition
      - file: book/energy/tiles
      - file: book/energy/scenes
      - file: book/energy/speech
  - caption: Both parts
    numbered: 1
    chapters:
      - file: book/tricks
      - file: book/closing
  - caption: Reference
    chapters:
      - file: book/reference/sources
      - file: book/reference/commands
      - file: book/reference/data
      - file: book/reference/multiview
      - file: book/reference/paired
      - file: book/reference/energy
      - file: book/reference/pictures
      - file: book/reference/speech
      - file: book/reference/training
      - file: book/reference/scaling
      - file: book/reference/performance
      - file: book/reference/api
      - file: book/reference/architecture
      - file: book/reference/development
