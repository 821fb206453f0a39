#include "compiler/backend/codegen/Spirv.h"

#include <shaderc/shaderc.hpp>
#include <spirv-tools/libspirv.hpp>

#include <future>
#include <memory>
#include <mutex>
#include <unordered_map>

namespace hlx {
namespace {

auto newContext() {
  return std::unique_ptr<spv_context_t, void (*)(spv_context)>(spvContextCreate(SPV_ENV_VULKAN_1_3), spvContextDestroy);
}

Status validate(const std::vector<uint32_t> &words) {
  spv_diagnostic diagnostic = nullptr;
  spvtools::ValidatorOptions options;
  // They serve only a message, and naming every id takes much of the time.
  options.SetFriendlyNames(false);
  spv_const_binary_t binary{words.data(), words.size()};
  if (spvValidateWithOptions(newContext().get(), options, &binary, &diagnostic) == SPV_SUCCESS)
    return {};
  Status failure = Status::error("invalid SPIR-V: ", diagnostic ? diagnostic->error : "no reason given");
  spvDiagnosticDestroy(diagnostic);
  return failure;
}

/// Drivers optimise anyway, and spirv-opt has broken cooperative-matrix shaders, so the module stays as glslang makes
/// it.
Result<std::vector<uint32_t>> compile(const std::string &source, const std::string &name) {
  static const shaderc::Compiler kCompiler;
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

} // namespace

Result<std::vector<uint32_t>> compileGlsl(const std::string &source, const std::string &name) {
  // The targets have a quarter of their shaders in common.
  static std::mutex mutex;
  static std::unordered_map<std::string, std::shared_future<Result<std::vector<uint32_t>>>> modules;
  std::unique_lock lock(mutex);
  auto [known, isNew] = modules.try_emplace(source);
  if (isNew)
    known->second = std::async(std::launch::deferred, compile, std::cref(known->first), name);
  std::shared_future module = known->second;
  lock.unlock();
  return module.get();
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
