#include "compiler/models/BuildModel.h"

#include "compiler/models/Network.h"
#include "compiler/models/generation/Sampling.h"
#include "runtime/plan/GenerateProtocol.h"
#include "runtime/plan/PackingProtocol.h"
#include "runtime/plan/StepProtocol.h"

namespace hlx::transformer {
namespace {

/// Enough rows to fill a matrix tile, and few enough that a short prompt wastes little.
constexpr int64_t kPrefillChunk = 128;
/// Sizes that fit a consumer card. A cache for a model's full context can take more memory than its weights.
constexpr Extents kPretrainedExtents{.batch = 4, .sequence = 256, .context = 4096};
/// The rate that `transformers` fine-tunes with.
constexpr double kFineTuningRate = 5e-5;

Result<Extents> bindDimensions(Extents extents, const ImportOptions &options, bool generates, Model &model) {
  std::map<std::string, int64_t> unused = options.dims;
  auto bind = [&](const char *name, int64_t &size, bool isReported) {
    auto given = unused.extract(name);
    size = given ? given.mapped() : size;
    if (isReported)
      model.dimensions.push_back({name, size, given.empty()});
  };
  bind("batch", extents.batch, true);
  bind("sequence", extents.sequence, true);
  bind("context", extents.context, generates);
  if (!unused.empty())
    return Status::error("the model has no dimension `", unused.begin()->first,
                         "`; it has batch, sequence and context");
  return extents;
}

BufferOp addTokenInput(ModuleEditor &editor, Builder &b, StringRef name, ArrayRef<int64_t> shape, int64_t vocabulary) {
  BufferOp input = editor.addBuffer(Role::Input, name, RankedTensorType::get(shape, b.getI32Type()));
  input.setIndexLimitAttr(b.getI64IntegerAttr(vocabulary));
  return input;
}

/// Whether nothing but attention and positions carries one token's effect to another.
bool keepsRecordsApart(const Config &config) {
  return isCausal(config) && !isRecurrent(config) && !config.positionsSkipPadding;
}

void addForward(ModuleEditor &editor, const Config &config, const Extents &extents) {
  Builder b(editor.addEntry(step::kForwardEntry));
  auto readInput = [&](StringRef name, int64_t limit) {
    BufferOp input = addTokenInput(editor, b, name, {extents.batch, extents.sequence}, limit);
    input.setDeclared(b.getI64Type());
    return b.read(input);
  };
  Tokens tokens{.ids = readInput("input_ids", config.vocabulary)};
  if (config.masksPadding)
    tokens.mask = readInput("attention_mask", 2);
  if (config.tokenTypes > 1)
    tokens.types = readInput("token_type_ids", config.tokenTypes);
  if (keepsRecordsApart(config))
    tokens.recordStarts = b.read(editor.addBuffer(Role::Input, step::kRecordStarts, typeOf(tokens.ids)));
  Network network(config, editor, b);
  Value logits = network.logits(tokens);
  b.write(editor.addBuffer(Role::Output, "logits", typeOf(logits)), logits);
  if (Value penalty = network.penalty())
    b.write(editor.addBuffer(Role::Penalty, "balance_loss", typeOf(penalty)), penalty);
}

/// Writes only the caches. The prompt's last token goes through `decode`, so no head is needed here.
void addPrefill(ModuleEditor &editor, const Config &config, BufferOp cursorBuffer, Caching caching) {
  EntryOp entry = editor.addEntry(generate::kPrefillEntry);
  Builder b(entry);
  // The padding of a longer chunk would stay in a recurrent state.
  int64_t chunk = isRecurrent(config) ? 1 : std::min(kPrefillChunk, caching.length);
  Value cursor = b.read(cursorBuffer);
  Value isPosition = b.compare(Predicate::Eq, b.iota(shapeOf(cursor), 0), double(generate::Position));
  b.write(cursorBuffer, b.select(isPosition, b.add(cursor, double(chunk)), cursor));

  caching.position = b.element(cursor, generate::Position);
  Value prompt = b.read(addTokenInput(editor, b, generate::kPrompt, {1, chunk}, config.vocabulary));
  Network(config, editor, b, caching).hiddenStates({prompt});
}

void addDecode(ModuleEditor &editor, const Config &config, const SamplerBuffers &sampler, Caching caching) {
  Builder b(editor.addEntry(generate::kDecodeEntry));
  Value cursor = b.read(sampler.cursor);
  caching.position = b.element(cursor, generate::Position);
  Value logits = Network(config, editor, b, caching).logits({b.reshape(b.element(cursor, generate::Token), {1, 1})});
  b.write(sampler.logits, b.reshape(logits, {1, config.vocabulary}));
}

} // namespace

Result<Model> buildModel(MLIRContext &context, const Config &config, const Extents &defaults,
                         const ImportOptions &options, const GenerationOptions &generation) {
  Model model;
  model.causal = isCausal(config);
  bool generates = model.causal && generation.enabled;
  HLX_ASSIGN(Extents extents, bindDimensions(defaults, options, generates, model));
  HLX_TRY(checkSizes(config, extents));

  context.loadDialect<HlxDialect>();
  model.module = ModuleOp::create(mlir::UnknownLoc::get(&context));
  ModuleEditor editor(*model.module);
  addForward(editor, config, extents);
  if (generates) {
    SamplerBuffers sampler = addSamplers(editor, context, config.vocabulary, extents.context);
    Caching caching{.length = extents.context, .element = storageElement(generation.cache, &context)};
    caching.keepsBothRotations = extents.context > longTextThreshold(config).value_or(extents.context);
    addPrefill(editor, config, sampler.cursor, caching);
    addDecode(editor, config, sampler, caching);
  }

  for (BufferOp buffer : model.module->getOps<BufferOp>())
    if (buffer.getRole() == Role::Parameter)
      model.notes.push_back({buffer.getUserName().str(), TensorNote::Trainable, "a weight of the architecture"});
  if (config.tiedEmbeddings)
    model.notes.push_back(
        {config.names.head + ".weight", TensorNote::Tied, "the same as " + config.names.tokens + ".weight"});
  return model;
}

Result<Model> buildPretrained(MLIRContext &context, const Architecture &architecture, const ImportOptions &options,
                              const GenerationOptions &generation) {
  Extents defaults{kPretrainedExtents.batch, std::min(kPretrainedExtents.sequence, architecture.maxPositions),
                   std::min(kPretrainedExtents.context, architecture.maxPositions)};
  HLX_ASSIGN(Model model, buildModel(context, architecture.config, defaults, options, generation));
  model.training.learning_rate = kFineTuningRate;
  model.training.clip_norm = 1;
  model.classNames = architecture.classNames;
  model.training.dropout = architecture.dropoutRate;
  return model;
}

FailureOr<Model> diagnose(MLIRContext &context, Result<Model> model) {
  if (model.ok())
    return std::move(*model);
  mlir::emitError(mlir::UnknownLoc::get(&context), model.status().message());
  return failure();
}

} // namespace hlx::transformer
