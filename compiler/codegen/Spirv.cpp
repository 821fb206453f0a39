#include "compiler/codegen/Spirv.h"

#include <shaderc/shaderc.hpp>
#include <spirv-tools/libspirv.h>

#include <memory>

namespace hlx {
namespace {

auto newContext() {
  return std::unique_ptr<spv_context_t, void (*)(spv_context)>(spvContextCreate(SPV_ENV_VULKAN_1_3), spvContextDestroy);
}

Status validate(const std::vector<uint32_t> &words) {
  spv_diagnostic diagnostic = nullptr;
  if (spvValidateBinary(newContext().get(), words.data(), words.size(), &diagnostic) == SPV_SUCCESS)
    return {};
  Status failure = Status::error("invalid SPIR-V: ", diagnostic ? diagnostic->error : "no reason given");
  spvDiagnosticDestroy(diagnostic);
  return failure;
}

} // namespace

Result<std::vector<uint32_t>> compileGlsl(const std::string &source, const std::string &name) {
  static const shaderc::Compiler kCompiler;
  // Drivers optimise anyway, and spirv-opt has broken cooperative-matrix shaders, so it does not run.
  shaderc::CompileOptions options;
  options.SetTargetEnvironment(shaderc_target_env_vulkan, shaderc_env_version_vulkan_1_3);
  shaderc::SpvCompilationResult module =
      kCompiler.CompileGlslToSpv(source, shaderc_compute_shader, name.c_str(), options);
  if (module.GetCompilationStatus() != shaderc_compilation_status_success)
    return Status::error(module.GetErrorMessage());
  std::vector<uint32_t> words(module.cbegin(), module.cend());
  HLX_TRY(validate(words));
  return words;
}

std::string disassembleSpirv(const std::vector<uint32_t> &words) {
  spv_text text = nullptr;
  spvBinaryToText(newContext().get(), words.data(), words.size(),
                  SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES | SPV_BINARY_TO_TEXT_OPTION_INDENT, &text, nullptr);
  std::string result = text ? std::string(text->str, text->length) : "";
  spvTextDestroy(text);
  return result;
}

} // namespace hlx
