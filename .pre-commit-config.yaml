# The tools come from .venv, so that they are the versions that CI runs.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: layers
        name: layers
        entry: .venv/bin/lint-imports
        language: system
        files: ^src/
        pass_filenames: false
