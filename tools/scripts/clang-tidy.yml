# clang-tidy 22 skips system headers, which makes it three times as fast on MLIR code. It cannot share an environment
# with LLVM 21, so `tools/dev lint` makes this second one.
name: hlx-lint
channels:
  - conda-forge
dependencies:
  - clang-tools=22.1
  - clang-22
