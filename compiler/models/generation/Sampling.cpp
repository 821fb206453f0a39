// Penalties, temperature, top-k, top-p over what top-k left, and min-p, in the order that `transformers` applies them.
#include "compiler/models/generation/Sampling.h"

#include "runtime/plan/GenerateProtocol.h"

#include <limits>

namespace hlx {
namespace {

using namespace generate;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// Four rounds over 64 steps resolve the range that is searched to 24 bits, which is f32's precision.
constexpr int64_t kSearchSteps = 64, kSearchRounds = 4;
/// A token this many temperatures below the likeliest is never drawn, since the noise spans less than 21.
constexpr double kNegligible = 64;

struct Buffers {
  BufferOp cursor, logits, sampling, cutoff;
};

/// Writes one sampling entry. Values are `[slots, 1]` or `[slots, candidates]`, and no slot's depends on another's.
class Sampler {
public:
  Sampler(EntryOp entry, const Buffers &buffers) : b(entry), buffers(buffers) {
    b.location = mlir::NameLoc::get(entry.getSymNameAttr());
    logits = b.read(buffers.logits);
    settings = b.read(buffers.sampling);
    cursor = b.read(buffers.cursor);
  }

  void sampleFew() {
    int64_t count = std::min(kFewCandidates, shapeOf(logits)[1]);
    auto [probabilities, candidates] = b.topK(b.softmax(b.div(logits, setting(Temperature))), count);
    Value rank = b.iota({1, count}, 1);
    Value weights = b.select(b.compare(Predicate::Lt, asFloat(rank), setting(TopK)), probabilities, 0.0);

    Value isEarlier = b.compare(Predicate::Lt, rank, b.reshape(rank, {count, 1}));
    Value massBefore = b.sum(b.select(isEarlier, b.unsqueeze(weights, 1), 0.0), {2});
    Value inNucleus = b.compare(Predicate::Lt, massBefore, b.mul(totalOf(weights), setting(TopP)));

    Value least = b.mul(b.slice(probabilities, 1, 0, 1), setting(MinP));
    inNucleus = b.both(inNucleus, b.compare(Predicate::Ge, probabilities, least));

    Value score = b.select(inNucleus, b.div(weights, waitingTimes(shapeOf(weights))), 0.0);
    Value wins = b.compare(Predicate::Eq, score, highestOf(score));
    advance(highestOf(b.select(wins, candidates, 0.0)), Predicate::Le);
  }

  void findCutoff() {
    Value highest = highestOf(logits);
    // A mask, whether infinite or just very low, must not stretch the range that is searched.
    Value floor = b.sub(highest, b.mul(setting(Temperature), kNegligible));
    Value lowest =
        b.reduce(ReduceKind::Min, b.select(b.compare(Predicate::Gt, logits, floor), logits, highest), {1}, true);
    Value byCount = largestCutoff(b.splatLike(logits, 1), setting(TopK), lowest, highest);

    Value relative = b.unary(UnaryKind::Exp, b.div(b.sub(logits, highest), setting(Temperature)));
    Value weights = b.select(b.compare(Predicate::Ge, logits, byCount), relative, 0.0);
    Value byMass = largestCutoff(weights, b.mul(totalOf(weights), setting(TopP)), byCount, highest);
    // A top-p of one keeps even the tokens whose mass rounds away.
    Value cutoff = b.select(b.compare(Predicate::Lt, setting(TopP), 1.0), byMass, byCount);
    Value belowHighest = b.min(b.mul(setting(Temperature), b.unary(UnaryKind::Log, setting(MinP))), 0.0);
    Value hasMinP = b.compare(Predicate::Gt, setting(MinP), 0.0);
    b.write(buffers.cutoff, b.select(hasMinP, b.max(cutoff, b.add(highest, belowHighest)), cutoff));
  }

  void sampleAll() {
    Value score = b.sub(b.div(logits, setting(Temperature)), b.unary(UnaryKind::Log, waitingTimes(shapeOf(logits))));
    score = b.select(b.compare(Predicate::Ge, logits, b.read(buffers.cutoff)), score, -kInfinity);
    advance(b.topK(score, 1).second, Predicate::Gt);
  }

  /// The repetition penalty is that of `transformers`, and the other two are those of OpenAI's protocol.
  void penalize(BufferOp penaltiesInput, BufferOp inPrompt, BufferOp drawCounts) {
    Value penalties = b.read(penaltiesInput);
    auto penalty = [&](PenaltyField field) { return b.slice(penalties, 1, field, 1); };
    Value isLatest = b.both(b.compare(Predicate::Eq, b.iota(shapeOf(logits), 1), cursorField(b, cursor, Token)),
                            b.compare(Predicate::Gt, cursorField(b, cursor, Drawn), 0.0));
    Value counts = b.add(b.read(drawCounts), asFloat(isLatest)), factor = penalty(Repetition);
    Value lowered = b.select(b.compare(Predicate::Lt, logits, 0.0), b.mul(logits, factor), b.div(logits, factor));
    lowered = b.select(b.compare(Predicate::Gt, b.add(counts, b.read(inPrompt)), 0.0), lowered, logits);
    lowered = b.sub(lowered, b.mul(b.min(counts, 1.0), penalty(Presence)));
    b.write(buffers.logits, b.sub(lowered, b.mul(counts, penalty(Frequency))));
    b.write(drawCounts, counts);
  }

private:
  Value setting(SamplingField field) { return b.slice(settings, 1, field, 1); }
  Value asFloat(Value value) { return b.convert(value, b.getF32Type()); }
  Value highestOf(Value values) { return b.reduce(ReduceKind::Max, values, {1}, true); }
  Value totalOf(Value values) { return b.sum(values, {1}, true); }

  /// Exponential noise. The largest `weight / time` falls on each token in proportion to its weight (Gumbel-max).
  Value waitingTimes(ArrayRef<int64_t> shape) {
    Value isKey = b.compare(Predicate::Le, b.iota(shapeOf(cursor), 1), double(Drawn));
    Value uniform = b.random(b.select(isKey, cursor, 0.0), shape, 0);
    Value logOfRest = b.unary(UnaryKind::Log1p, b.unary(UnaryKind::Neg, uniform));
    return b.max(b.unary(UnaryKind::Neg, logOfRest), 0x1p-25);
  }

  /// The largest cutoff in [low, high] at which the tokens that pass still weigh `goal` together, or else `low`.
  Value largestCutoff(Value weights, Value goal, Value low, Value high) {
    Value step = b.sub(high, low), steps = asFloat(b.iota({1, kSearchSteps}, 1));
    for (int64_t round = 0; round < kSearchRounds; ++round) {
      step = b.div(step, double(kSearchSteps));
      Value cutoffs = b.min(b.add(low, b.mul(steps, step)), high);
      Value passes = b.compare(Predicate::Ge, b.unsqueeze(logits, 1), b.unsqueeze(cutoffs, 2));
      Value passing = b.sum(b.select(passes, b.unsqueeze(weights, 1), 0.0), {2});
      low = highestOf(b.select(b.compare(Predicate::Ge, passing, goal), cutoffs, low));
    }
    return low;
  }

  /// Moves on the busy slots whose top-k compares so with kFewCandidates. The other sampler moves the rest.
  void advance(Value token, Predicate topK) {
    // A sampler makes a token even of NaN, which the maximum passes on.
    Value isSound = b.compare(Predicate::Lt, b.unary(UnaryKind::Abs, highestOf(logits)), kInfinity);
    Value field = b.iota(shapeOf(cursor), 1);
    Value counted = b.select(b.compare(Predicate::Eq, field, double(Seed)), cursor, b.add(cursor, 1.0));
    Value moved =
        b.select(b.compare(Predicate::Eq, field, double(Token)), b.select(isSound, token, double(kNoToken)), counted);
    Value moves = b.both(b.compare(Predicate::Ge, cursorField(b, cursor, Position), 0.0),
                         b.compare(topK, setting(TopK), double(kFewCandidates)));
    b.write(buffers.cursor, b.select(moves, moved, cursor));
  }

  Builder b;
  const Buffers &buffers;
  Value logits, settings, cursor;
};

} // namespace

SamplerBuffers addSamplers(ModuleEditor &editor, MLIRContext &context, int64_t vocabulary, int64_t contextLength,
                           int64_t slots) {
  mlir::Builder types(&context);
  auto add = [&](Role role, StringRef name, ArrayRef<int64_t> shape, Type element) {
    return editor.addBuffer(role, name, RankedTensorType::get(shape, element));
  };
  add(Role::State, kContext, {contextLength}, types.getI32Type());
  Buffers buffers{add(Role::State, kCursor, {slots, CursorFieldCount}, types.getI32Type()),
                  add(Role::State, kLogits, {slots, vocabulary}, types.getF32Type()),
                  add(Role::Input, kSampling, {slots, SamplingFieldCount}, types.getF32Type()),
                  add(Role::State, kCutoff, {slots, 1}, types.getF32Type())};
  BufferOp penalties = add(Role::Input, kPenalties, {slots, PenaltyFieldCount}, types.getF32Type());
  BufferOp inPrompt = add(Role::Input, kInPrompt, {slots, vocabulary}, types.getF32Type());
  BufferOp drawCounts = add(Role::State, kDrawCounts, {slots, vocabulary}, types.getF32Type());
  Sampler(editor.addEntry(kPenalizeEntry), buffers).penalize(penalties, inPrompt, drawCounts);
  Sampler(editor.addEntry(kSampleFewEntry), buffers).sampleFew();
  Sampler(editor.addEntry(kCutoffEntry), buffers).findCutoff();
  Sampler(editor.addEntry(kSampleAllEntry), buffers).sampleAll();
  return {buffers.cursor, buffers.logits};
}

} // namespace hlx
