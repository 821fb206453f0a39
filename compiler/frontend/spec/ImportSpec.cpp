#include "compiler/frontend/spec/ImportSpec.h"

#include "compiler/frontend/common/AttachTokenizer.h"
#include "compiler/frontend/spec/Spec.h"
#include "compiler/models/BuildModel.h"

namespace hlx {
namespace {

Result<Model> load(MLIRContext &context, const std::string &path, const ImportOptions &options,
                   const GenerationOptions &generation) {
  HLX_ASSIGN(SharedBytes file, mapFile(path));
  HLX_ASSIGN(spec::Spec spec, spec::parseSpec(file.text(), path));

  // A shorter `--dim sequence` keeps the position table, so that both plans can load one checkpoint.
  auto sequence = options.dims.find("sequence");
  int64_t longest = std::max(spec.sequence, sequence == options.dims.end() ? 0 : sequence->second);
  transformer::Extents defaults{spec.batch, spec.sequence, spec.context.value_or(longest)};
  if (spec.config.positions == transformer::Positions::Learned)
    spec.config.positionLimit = defaults.context;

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

} // namespace hlx
