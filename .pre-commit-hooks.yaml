- id: archflags-emit-check
  name: archflags emit --check
  description: Fails when a file from `archflags emit` no longer matches the fleet.
  entry: archflags emit --check
  args: [cmake, fleet.yaml, -o, cmake/archflags.cmake]
  language: python
  pass_filenames: false
  # Captures can have any name, and a deleted one changes the fleet too.
  always_run: true
