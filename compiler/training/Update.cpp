// The optimizer step. AdamW and SGD with momentum follow PyTorch, and share one expression whose scalars tell them
// apart, so that a flag chooses between them without recompiling.
#include "compiler/training/ParameterGroups.h"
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
  Update(ModuleEditor &editor, ArrayRef<ParameterGroup> groups, BufferOp optimizerState)
      : editor(editor), b(editor.addEntry(step::kUpdateEntry)), groups(groups), optimizerState(optimizerState) {}

  void build() {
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
    auto reportType = RankedTensorType::get({step::ReportSlotCount}, b.getF32Type());
    writeSlots(editor.addBuffer(Role::Output, step::kReport, reportType),
               {norm, b.select(isFinite, 0.0, b.splatLike(norm, 1)), nextScale});

    for (const ParameterGroup &group : groups)
      apply(group, coefficients);
  }

private:
  struct Coefficients {
    Value isSgd, unscale;
    /// SGD adds the decay to the gradient, and AdamW takes it off the weight.
    Value coupledDecay, decoupledDecay;
    Value beta1, firstGain, secondGain, secondCorrection, epsilon, stepSize;
  };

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

  void apply(const ParameterGroup &group, const Coefficients &c) {
    Value weight = b.read(group.parameters), first = b.read(group.firstMoments), second = b.read(group.secondMoments);
    Value decaying = b.select(b.compare(Predicate::Lt, b.iota(shapeOf(weight), 0), double(group.decayed)), weight, 0.0);
    Value gradient = b.add(b.mul(b.read(group.gradients), c.unscale), b.mul(decaying, c.coupledDecay));
    Value nextFirst = b.add(b.mul(first, c.beta1), b.mul(gradient, c.firstGain));
    Value nextSecond = b.add(second, b.mul(b.sub(b.mul(gradient, gradient), second), c.secondGain));
    Value spread = b.add(b.mul(b.unary(UnaryKind::Sqrt, nextSecond), c.secondCorrection), c.epsilon);
    Value direction = b.select(c.isSgd, nextFirst, b.div(nextFirst, spread));
    Value nextWeight = b.sub(b.sub(weight, b.mul(decaying, c.decoupledDecay)), b.mul(direction, c.stepSize));
    b.write(group.parameters, b.select(isFinite, nextWeight, weight));
    b.write(group.firstMoments, b.select(isFinite, nextFirst, first));
    b.write(group.secondMoments, b.select(isFinite, nextSecond, second));
  }

  ModuleEditor &editor;
  Builder b;
  ArrayRef<ParameterGroup> groups;
  BufferOp optimizerState;
  Value state, isFinite;
};

} // namespace

void addUpdate(ModuleEditor &editor, ArrayRef<ParameterGroup> groups, BufferOp optimizerState) {
  Update(editor, groups, optimizerState).build();
}

} // namespace hlx
