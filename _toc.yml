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
  - caption: Reference
    chapters:
      - file: book/reference/commands
      - file: book/reference/data
      - file: book/reference/library
      - file: book/reference/performance
      - file: book/reference/development
