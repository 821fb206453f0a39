// The optimizer step. AdamW and SGD with momentum follow PyTorch, and share one expression whose scalars tell them
// apart. The other optimizers have entries of their own, since a run allocates only what its entries touch. So a flag
// chooses among all of them without recompiling.
#include "compiler/training/Float8Moments.h"
#include "compiler/training/Muon.h"
#include "runtime/plan/StepProtocol.h"

#include <cmath>

namespace hlx {
namespace {

/// After this many steps without overflow the loss scale doubles, as in PyTorch's GradScaler.
constexpr double kScaleGrowthInterval = 2000;
constexpr double kMaxLossScale = 1 << 24;
/// Keeps clipping finite for a zero gradient, as in PyTorch's clip_grad_norm_.
constexpr double kClipEpsilon = 1e-6;

class Update {
public:
  struct Coefficients {
    Value isSgd, unscale;
    /// SGD adds the decay to the gradient, and AdamW takes it off the weight.
    Value coupledDecay, decoupledDecay;
    Value beta1, firstGain, secondGain, secondCorrection, epsilon, stepSize;
  };
  using Rule = void (Update::*)(const ParameterGroup &, const Coefficients &);

  Update(ModuleEditor &editor, StringRef entry, ArrayRef<ParameterGroup> groups, BufferOp optimizerState)
      : editor(editor), b(editor.addEntry(entry)), groups(groups), optimizerState(optimizerState) {}

  void build(Rule rule, BufferOp report) {
    at("gradient_norm");
    state = b.read(optimizerState);
    Value scale = b.element(state, step::LossScale), norm = b.div(scaledGradientNorm(), scale);

    at("optimizer");
    isFinite = b.compare(Predicate::Lt, norm, HUGE_VAL);
    Value limit = setting(step::ClipNorm);
    Value clip =
        b.select(b.compare(Predicate::Gt, limit, 0.0), b.min(b.div(limit, b.add(norm, kClipEpsilon)), 1.0), 1.0);
    Value steps = b.add(b.element(state, step::AppliedSteps), 1.0);
    Coefficients coefficients = computeCoefficients(b.div(clip, scale), steps);
    Value nextScale = advanceState(scale, steps);
    writeSlots(report, {norm, b.select(isFinite, 0.0, b.splatLike(norm, 1)), nextScale});

    for (const ParameterGroup &group : groups)
      (this->*rule)(group, coefficients);
  }

  void adamWOrSgd(const ParameterGroup &group, const Coefficients &c) {
    Value weight = b.read(group.parameters), first = b.read(group.firstMoments), second = b.read(group.secondMoments);
    Value gradient = b.add(b.mul(b.read(group.gradients), c.unscale), b.mul(decaying(group, weight), c.coupledDecay));
    Value nextFirst = nextFirstMoment(first, gradient, c), nextSecond = nextSecondMoment(second, gradient, c);
    Value direction = b.select(c.isSgd, nextFirst, b.div(nextFirst, spread(b.unary(UnaryKind::Sqrt, nextSecond), c)));
    moveWeights(group, weight, b.mul(direction, c.stepSize), c);
    b.write(group.firstMoments, b.select(isFinite, nextFirst, first));
    b.write(group.secondMoments, b.select(isFinite, nextSecond, second));
  }

  /// The step is taken with the new moments, before they are rounded.
  void adamW8(const ParameterGroup &group, const Coefficients &c) {
    Value first = readFloat8(b, group.float8First), root = readFloat8(b, group.float8SecondRoots);
    Value gradient = b.mul(b.reshape(b.read(group.gradients), shapeOf(first)), c.unscale);
    Value nextFirst = nextFirstMoment(first, gradient, c);
    Value nextRoot = b.unary(UnaryKind::Sqrt, nextSecondMoment(b.mul(root, root), gradient, c));
    Value change = b.mul(b.div(nextFirst, spread(nextRoot, c)), c.stepSize);
    moveWeights(group, b.read(group.parameters), b.reshape(change, {-1}), c);

    Value noise = b.random(keyOfStep(), shapeOf(first), &group - groups.data());
    writeFloat8(b, group.float8First, nextFirst, {noise}, isFinite);
    writeFloat8(b, group.float8SecondRoots, nextRoot, {.noise = noise, .staysPositive = true}, isFinite);
  }

  /// Muon with Nesterov's momentum for the group's matrices, and AdamW for the rest.
  void muon(const ParameterGroup &group, const Coefficients &c) {
    if (group.matrices.empty())
      return adamWOrSgd(group, c);
    Value first = b.read(group.firstMoments), second = b.read(group.secondMoments);
    Value gradient = b.mul(b.read(group.gradients), c.unscale), muonGain = setting(step::OneMinusMuonMomentum);
    Value isMatrix = isBefore(first, group.matrices.back().end());
    Value nextFirst = b.select(isFinite, towards(first, gradient, b.select(isMatrix, muonGain, c.firstGain)), first);
    Value nextSecond = b.select(isFinite, nextSecondMoment(second, gradient, c), second);
    b.write(group.firstMoments, nextFirst);
    b.write(group.secondMoments, nextSecond);

    Value byAdamW = b.mul(b.div(nextFirst, spread(b.unary(UnaryKind::Sqrt, nextSecond), c)), c.stepSize);
    at("muon");
    Value directions = muonDirections(b, towards(nextFirst, gradient, muonGain), group.matrices);
    at("optimizer");
    Value byMuon = b.mul(directions, setting(step::LearningRate));
    moveWeights(group, b.read(group.parameters), b.select(isMatrix, byMuon, byAdamW), c);
  }

private:
  void at(StringRef name) { b.location = mlir::NameLoc::get(b.getStringAttr(name)); }
  Value setting(int slot) { return editor.setting(b, slot); }
  Value isOn(int slot) { return b.compare(Predicate::Ne, setting(slot), 0.0); }

  Value scaledGradientNorm() {
    Value squares = b.splat(b.getF32Type(), {}, 0);
    for (const ParameterGroup &group : groups) {
      Value gradients = b.read(group.gradients);
      squares = b.add(squares, b.sumAll(b.mul(gradients, gradients)));
    }
    return b.unary(UnaryKind::Sqrt, squares);
  }

  /// `1 - beta^steps`, accurate for a beta near one, and with no logarithm of zero for a beta of zero.
  Value biasCorrection(Value oneMinusBeta, Value steps) {
    Value logBeta = b.unary(UnaryKind::Log1p, b.unary(UnaryKind::Neg, b.min(oneMinusBeta, 1 - std::ldexp(1.0, -24))));
    return b.unary(UnaryKind::Neg, b.unary(UnaryKind::Expm1, b.mul(steps, logBeta)));
  }

  Coefficients computeCoefficients(Value unscale, Value steps) {
    Value isSgd = isOn(step::UseSgd), rate = setting(step::LearningRate), decay = setting(step::WeightDecay);
    Value firstGain = setting(step::OneMinusBeta1), secondGain = setting(step::OneMinusBeta2);
    return {.isSgd = isSgd,
            .unscale = unscale,
            .coupledDecay = b.select(isSgd, decay, 0.0),
            .decoupledDecay = b.select(isSgd, 0.0, b.mul(rate, decay)),
            .beta1 = b.sub(1.0, firstGain),
            .firstGain = b.select(isSgd, 1.0, firstGain),
            .secondGain = secondGain,
            .secondCorrection = b.unary(UnaryKind::Rsqrt, biasCorrection(secondGain, steps)),
            .epsilon = setting(step::Epsilon),
            .stepSize = b.select(isSgd, rate, b.div(rate, biasCorrection(firstGain, steps)))};
  }

  /// Writes the optimizer's state and returns the next loss scale.
  Value advanceState(Value scale, Value steps) {
    Value streak = b.add(b.element(state, step::StepsSinceOverflow), 1.0);
    Value grows = b.compare(Predicate::Ge, streak, kScaleGrowthInterval);
    Value grown = b.select(grows, b.min(b.mul(scale, 2.0), kMaxLossScale), scale);
    Value next = b.select(isOn(step::DynamicScale), b.select(isFinite, grown, b.max(b.mul(scale, 0.5), 1.0)), scale);
    writeSlots(optimizerState, {b.select(isFinite, steps, b.element(state, step::AppliedSteps)), next,
                                b.select(isFinite, b.select(grows, 0.0, streak), 0.0)});
    return next;
  }

  /// Fills a vector with scalars, in the order of its slots, and then zeros.
  void writeSlots(BufferOp buffer, ArrayRef<Value> scalars) {
    auto slots = llvm::map_to_vector(scalars, [&](Value scalar) { return b.reshape(scalar, {1}); });
    slots.resize(buffer.getTensorType().getNumElements(), b.splatLike(slots.front(), 0));
    b.write(buffer, b.concat(slots, 0));
  }

  /// `$random` will not do, since it differs between ranks, whose weights must stay the same.
  Value keyOfStep() {
    Value isStep = b.compare(Predicate::Eq, b.iota({step::RandomKeySlotCount}, 0), double(step::Step));
    return b.select(isStep, b.convert(b.element(state, step::AppliedSteps), b.getI32Type()), 0.0);
  }

  Value isBefore(Value flat, int64_t end) { return b.compare(Predicate::Lt, b.iota(shapeOf(flat), 0), double(end)); }
  Value decaying(const ParameterGroup &group, Value weight) {
    return b.select(isBefore(weight, group.decayed), weight, 0.0);
  }
  Value towards(Value from, Value to, Value share) { return b.add(from, b.mul(b.sub(to, from), share)); }

  Value nextFirstMoment(Value first, Value gradient, const Coefficients &c) {
    return b.add(b.mul(first, c.beta1), b.mul(gradient, c.firstGain));
  }
  Value nextSecondMoment(Value second, Value gradient, const Coefficients &c) {
    return towards(second, b.mul(gradient, gradient), c.secondGain);
  }
  Value spread(Value rootOfSecond, const Coefficients &c) {
    return b.add(b.mul(rootOfSecond, c.secondCorrection), c.epsilon);
  }

  void moveWeights(const ParameterGroup &group, Value weight, Value change, const Coefficients &c) {
    Value next = b.sub(b.sub(weight, b.mul(decaying(group, weight), c.decoupledDecay)), change);
    b.write(group.parameters, b.select(isFinite, next, weight));
  }

  ModuleEditor &editor;
  Builder b;
  ArrayRef<ParameterGroup> groups;
  BufferOp optimizerState;
  Value state, isFinite;
};

} // namespace

void addUpdates(ModuleEditor &editor, ArrayRef<ParameterGroup> groups, BufferOp optimizerState) {
  BufferOp report =
      editor.addBuffer(Role::Output, step::kReport, optimizerState.getTensorType().clone({step::ReportSlotCount}));
  auto add = [&](StringRef entry, Update::Rule rule) {
    Update(editor, entry, groups, optimizerState).build(rule, report);
  };
  add(step::kUpdateEntry, &Update::adamWOrSgd);
  if (BufferOp(groups.front().float8First.codes))
    add(step::kAdamW8Entry, &Update::adamW8);
  if (!groups.front().matrices.empty())
    add(step::kMuonEntry, &Update::muon);
}

} // namespace hlx
