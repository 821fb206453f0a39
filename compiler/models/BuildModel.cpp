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
/// Enough rows to fill a large GPU.
constexpr int64_t kLongPrefillChunk = 1024;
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
  bind("slots", extents.slots, generates && options.dims.contains("slots"));
  if (!unused.empty())
    return Status::error("the model has no dimension `", unused.begin()->first,
                         "`; it has batch, sequence, context and slots");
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

Status checkSlots(const Config &config, const Caching &caching) {
  if (caching.slots > 1 && isRecurrent(config))
    return Status::error("a model with recurrent layers decodes in one slot only");
  if (caching.slots > 1 && caching.keepsBothRotations)
    return Status::error("this model's rotation changes past ", *longTextThreshold(config),
                         " tokens, so several slots need a --dim context of at most that");
  return {};
}

/// Writes only the caches. The prompt's last token goes through `decode`, so no head is needed here.
void addPrefill(ModuleEditor &editor, const Config &config, BufferOp cursorBuffer, Caching caching, bool isLong) {
  Builder b(editor.addEntry(isLong ? generate::kLongPrefillEntry : generate::kPrefillEntry));
  // The padding of a longer chunk would stay in a recurrent state.
  int64_t chunk = isRecurrent(config) ? 1 : std::min(isLong ? kLongPrefillChunk : kPrefillChunk, caching.length);
  Value cursor = b.read(cursorBuffer);
  Value positions = cursorField(b, cursor, generate::Position), isBusy = b.compare(Predicate::Ge, positions, 0.0);
  Value isPosition = b.compare(Predicate::Eq, b.iota(shapeOf(cursor), 1), double(generate::Position));
  b.write(cursorBuffer, b.select(b.both(isPosition, isBusy), b.add(cursor, double(chunk)), cursor));

  caching.position = b.reduce(ReduceKind::Max, positions, {0});
  if (caching.slots > 1)
    caching.slot = b.reduce(ReduceKind::Max, b.select(isBusy, b.iota(shapeOf(positions), 0), 0.0), {0});
  Value prompt = b.read(
      addTokenInput(editor, b, isLong ? generate::kLongPrompt : generate::kPrompt, {1, chunk}, config.vocabulary));
  Network(config, editor, b, caching).hiddenStates({prompt});
}

void addDecode(ModuleEditor &editor, const Config &config, const SamplerBuffers &sampler, Caching caching) {
  Builder b(editor.addEntry(generate::kDecodeEntry));
  Value cursor = b.read(sampler.cursor);
  caching.position = b.reshape(cursorField(b, cursor, generate::Position), {caching.slots});
  Value logits = Network(config, editor, b, caching).logits({cursorField(b, cursor, generate::Token)});
  b.write(sampler.logits, b.reshape(logits, {caching.slots, config.vocabulary}));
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
    SamplerBuffers sampler = addSamplers(editor, context, config.vocabulary, extents.context, extents.slots);
    Caching caching{
        .length = extents.context, .slots = extents.slots, .element = storageElement(generation.cache, &context)};
    caching.keepsBothRotations = extents.context > longTextThreshold(config).value_or(extents.context);
    HLX_TRY(checkSlots(config, caching));
    addPrefill(editor, config, sampler.cursor, caching, false);
    if (extents.context >= 2 * kLongPrefillChunk && !isRecurrent(config))
      addPrefill(editor, config, sampler.cursor, caching, true);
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
