find_package(MLIR 21.1 REQUIRED CONFIG)
find_package(ZLIB REQUIRED)
find_package(Threads REQUIRED)
find_library(HLX_ZSTD zstd REQUIRED)

# MLIR's own targets pull in the 183 MB libLLVM.so. Its archives with LLVM's two support archives make tools of a few MB.
function(hlx_mlir_archives name)
  add_library(${name} INTERFACE)
  foreach(archive IN LISTS ARGN)
    list(APPEND paths ${LLVM_LIBRARY_DIR}/lib${archive}.a)
  endforeach()
  list(JOIN paths "," group)
  target_link_libraries(${name} INTERFACE -Wl,--start-group,${group},--end-group ZLIB::ZLIB ${HLX_ZSTD} Threads::Threads)
  target_include_directories(${name} SYSTEM INTERFACE ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
endfunction()

set(core MLIRParser MLIRAsmParser MLIRBytecodeReader MLIRBytecodeOpInterface MLIRSideEffectInterfaces MLIRIR MLIRSupport
         LLVMSupport LLVMDemangle)
hlx_mlir_archives(hlx-mlir ${core})
hlx_mlir_archives(hlx-mlir-opt MLIROptLib MLIRBytecodeWriter MLIRDebug MLIRObservers MLIRPass MLIRPluginsLib MLIRIRDL
                  MLIRAnalysis MLIRInferTypeOpInterface ${core})
