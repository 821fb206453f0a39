#include "compiler/frontend/spec/ImportSpec.h"

#include "compiler/frontend/common/AttachTokenizer.h"
#include "compiler/frontend/spec/Spec.h"
#include "compiler/models/BuildModel.h"

namespace hlx {
namespace {

/// Gives the spec its context, and with that its learned positions.
Result<spec::Spec> readSpec(const std::string &path, const ImportOptions &options) {
  HLX_ASSIGN(SharedBytes file, mapFile(path));
  HLX_ASSIGN(spec::Spec spec, spec::parseSpec(file.text(), path));
  // A shorter `--dim sequence` keeps the position table, so that both plans can load one checkpoint.
  auto sequence = options.dims.find("sequence");
  spec.context = spec.context.value_or(std::max(spec.sequence, sequence == options.dims.end() ? 0 : sequence->second));
  if (spec.config.learnedPositions)
    spec.config.positionLimit = *spec.context;
  return spec;
}

Result<Model> load(MLIRContext &context, const std::string &path, const ImportOptions &options,
                   const GenerationOptions &generation) {
  HLX_ASSIGN(spec::Spec spec, readSpec(path, options));
  transformer::Extents defaults{spec.batch, spec.sequence, *spec.context};
  Result<Model> model = transformer::buildModel(context, spec.config, defaults, options, generation);
  if (!model.ok())
    return Status::error(path, ": ", model.status().message());
  model->name = spec.name;
  model->training = spec.training;
  if (!spec.tokenizerFile.empty())
    HLX_TRY(attachTokenizer(*model, spec.tokenizerFile));
  return model;
}

} // namespace

FailureOr<Model> importSpec(MLIRContext &context, const std::string &path, const ImportOptions &options,
                            const GenerationOptions &generation) {
  return transformer::diagnose(context, load(context, path, options, generation));
}

Result<SpecArchitecture> readSpecArchitecture(const std::string &path, const ImportOptions &options) {
  HLX_ASSIGN(spec::Spec spec, readSpec(path, options));
  return SpecArchitecture{spec.config, *spec.context, spec.tokenizerFile};
}

} // namespace hlx
