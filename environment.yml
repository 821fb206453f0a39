name: hlx
channels:
  - conda-forge
dependencies:
  # Toolchain
  - cxx-compiler=2.0
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - lld=22.1
  - patchelf=0.19
  # Compiler. MLIR 22 does not resolve together with the rest.
  - mlir=21.1.8
  - llvmdev=21.1.8
  - zlib=1.3
  - zstd=1.5
  - libonnx=1.22
  - libprotobuf=7.35
  - yaml-cpp=0.8
  - shaderc=2026.3
  - spirv-tools=2026.4
  # Runtime
  - flatbuffers=25.12
  - cli11=2.7
  - nlohmann_json=3.12
  - libvulkan-headers=1.4.341
  - libvulkan-loader=1.4.341
  - openmpi=5.0
  - xxhash=0.8
  - pcre2-static=10.47
  - libutf8proc=2.11
  - libparquet=25.0
  - libjpeg-turbo=3.2
  - libpng=1.6
  - cpp-httplib=0.43
  # The Python package
  - nanobind=2.12
  - hatchling=1
  - pip
  # Tests and linters. clang-21 holds the built-in headers that clang-tidy needs.
  - mesa-lavapipe=26.1.6
  - vulkan-validation-layers=1.4.341
  - vulkan-tools=1.4.341
  - gtest=1.18
  - lit=22.1
  - llvm-tools=21.1.8
  - clang-tools=21.1.8
  - clang-21=21.1.8
  - python=3.12
  - numpy=2.5
  - ruff=0.16
  - mypy=1.20
