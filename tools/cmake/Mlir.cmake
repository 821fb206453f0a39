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

set(core MLIRPass MLIRAnalysis MLIRParser MLIRAsmParser MLIRBytecodeReader MLIRBytecodeOpInterface
         MLIRSideEffectInterfaces MLIRIR MLIRSupport LLVMSupport LLVMDemangle)
hlx_mlir_archives(hlx-mlir ${core})
hlx_mlir_archives(hlx-mlir-opt MLIROptLib MLIRBytecodeWriter MLIRDebug MLIRObservers MLIRPluginsLib MLIRIRDL
                  MLIRInferTypeOpInterface ${core})

# hlx_tablegen(TARGET FILE.td [OUTPUT ACTION]...): a target that generates each output, which is then included by the
# path of this folder. An action of several flags has commas between them.
function(hlx_tablegen target definitions)
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE folder)
  set(generated ${PROJECT_BINARY_DIR}/generated/${folder})
  file(MAKE_DIRECTORY ${generated})
  file(GLOB siblings CONFIGURE_DEPENDS *.td)
  while(ARGN)
    list(POP_FRONT ARGN output action)
    string(REPLACE "," ";" action ${action})
    add_custom_command(
      OUTPUT ${generated}/${output}
      COMMAND mlir-tblgen ${action} ${definitions} -I ${PROJECT_SOURCE_DIR} -I "$<JOIN:${MLIR_INCLUDE_DIRS},;-I;>"
              -o ${generated}/${output} --write-if-changed
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
      DEPENDS ${definitions} ${siblings}
      COMMAND_EXPAND_LISTS)
    list(APPEND outputs ${generated}/${output})
  endwhile()
  add_custom_target(${target} DEPENDS ${outputs})
  add_dependencies(hlx-generated ${target})
endfunction()

# hlx_declare_passes(LIBRARY NAME): generates Passes.h.inc, with `registerNAMEPasses`, from this folder's Passes.td.
function(hlx_declare_passes library name)
  hlx_tablegen(${library}-passes Passes.td Passes.h.inc -gen-pass-decls,-name=${name})
  add_dependencies(${library} ${library}-passes)
endfunction()

# hlx_precompile_mlir(NAME TARGET...): precompiles MLIR's headers with this folder's flags, for those targets. Parsing
# them is half of the work on each file. HLX's own headers change too often to be precompiled.
function(hlx_precompile_mlir name)
  set(empty ${CMAKE_CURRENT_BINARY_DIR}/Empty.cpp)
  file(CONFIGURE OUTPUT ${empty} CONTENT "")
  add_library(${name} OBJECT ${empty})
  target_link_libraries(${name} PRIVATE hlx-mlir)
  target_precompile_headers(${name} PRIVATE <mlir/Bytecode/BytecodeOpInterface.h> <mlir/IR/Builders.h>
                            <mlir/IR/BuiltinOps.h> <mlir/Interfaces/SideEffectInterfaces.h> <mlir/Pass/Pass.h> <filesystem>)
  foreach(target IN LISTS ARGN)
    target_precompile_headers(${target} REUSE_FROM ${name})
    # ccache needs -fpch-preprocess to see the header, and a program's -fPIE would not match it.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL EXECUTABLE)
      target_compile_options(${target} PRIVATE -fPIC)
    endif()
  endforeach()
endfunction()
