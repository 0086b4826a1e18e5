# What `make conda-package` builds with.
name: lockstep-conda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rattler-build
