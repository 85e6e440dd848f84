# Hooks for https://pre-commit.com. They use the taskr on PATH.
- id: taskr-commit
  name: taskr gates
  entry: taskr hook run pre-commit
  language: system
  stages: [pre-commit]
  always_run: true
  pass_filenames: false
- id: taskr-merge
  name: taskr gates
  entry: taskr hook run pre-merge-commit
  language: system
  stages: [pre-merge-commit]
  always_run: true
  pass_filenames: false
- id: taskr-push
  name: taskr gates
  entry: taskr hook run pre-push
  language: system
  stages: [pre-push]
  always_run: true
  pass_filenames: false
