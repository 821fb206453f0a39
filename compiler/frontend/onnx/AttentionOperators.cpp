// Attention and RotaryEmbedding.
#include "compiler/frontend/onnx/Operators.h"

namespace hlx::importer {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

/// `[B, H, S, D]` or `[B, S, H * D]`, as `[B, S, H, D]`.
Value splitHeads(Call &call, Value input, const char *headsAttribute) {
  if (rankOf(input) == 4)
    return call.swapAxes(input, 1, 2);
  ArrayRef<int64_t> shape = shapeOf(input);
  int64_t heads = call.integer(headsAttribute, 0);
  require(rankOf(input) == 3, "it takes tensors of rank 3 or 4");
  require(heads > 0 && shape[2] % heads == 0, headsAttribute, " is ", heads, ", which does not divide the width ",
          shape[2]);
  return call.reshape(input, {shape[0], shape[1], heads, shape[2] / heads});
}

/// Back to the layout of the first input.
Value mergeHeads(Call &call, Value heads) {
  ArrayRef<int64_t> shape = shapeOf(heads);
  return rankOf(call.input(0)) == 4 ? call.swapAxes(heads, 1, 2) : call.reshape(heads, {shape[0], shape[1], -1});
}

/// The keys (1) or values (2) after their past, which are also that output.
Value withPast(Call &call, size_t index) {
  Value present = splitHeads(call, call.floatsOfRank(index, 3), "kv_num_heads");
  if (call.has(index + 3)) {
    require(rankOf(call.floats(index + 3)) == 4, "a past must have rank 4");
    present = joinAlong(call, {call.swapAxes(call.input(index + 3), 1, 2), present}, 1);
  }
  call.setOutput(index, call.swapAxes(present, 1, 2));
  return present;
}

/// The sum of all masks, which broadcasts to `scores`, `[B, H, S, T]`; or null. Recognition finds the band again.
Value attentionBias(Call &call, ArrayRef<int64_t> scores) {
  Value bias;
  auto addBias = [&](Value term) { bias = bias ? call.add(bias, term) : term; };
  auto keepOnly = [&](Value open) { addBias(call.select(open, call.scalar(0), kMasked)); };
  if (call.has(3)) {
    Value mask = call.input(3);
    mask = isBool(mask) ? call.select(mask, call.scalar(0), kMasked) : call.toFloats(mask);
    if (rankOf(mask) > 0 && shapeOf(mask).back() < scores[3] && (call.node.opset >= 24 || shapeOf(mask).back() != 1))
      mask = call.surround(mask, rankOf(mask) - 1, 0, scores[3] - shapeOf(mask).back(), call.scalar(kMasked));
    Call::requireBroadcastsTo(mask, scores, "the mask");
    addBias(mask);
  }

  Value keys = call.iota({scores[3]}, 0), queries = call.iota({scores[2], 1}, 0);
  if (call.has(4))
    queries = call.add(queries, double(shapeOf(call.input(4))[2]));
  if (call.has(6)) {
    Call::requireShape(call.ints(6), scores[0], "nonpad_kv_seqlen");
    Value lengths = call.reshape(call.input(6), {scores[0], 1, 1, 1});
    keepOnly(call.compare(Predicate::Lt, keys, lengths));
    if (!call.has(4))
      queries = call.add(queries, call.sub(lengths, double(scores[2])));
  }
  if (int64_t ahead = call.flag("is_causal") ? 0 : call.integer("right_window_size", -1); ahead >= 0)
    keepOnly(call.compare(Predicate::Le, keys, call.add(queries, double(ahead))));
  if (int64_t behind = call.integer("left_window_size", -1); behind >= 0)
    keepOnly(call.compare(Predicate::Ge, keys, call.sub(queries, double(behind))));
  return bias;
}

/// The scores at the stage that `qk_matmul_output_mode` asks for.
Value scoresOutput(Call &call, Value query, Value key, const AttentionOptions &options) {
  ArrayRef<int64_t> q = shapeOf(query), k = shapeOf(key);
  int64_t stage = call.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage <= 3, "qk_matmul_output_mode must be from 0 to 3");
  Value grouped = call.reshape(call.swapAxes(query, 1, 2), {q[0], k[2], -1, q[3]});
  Value scores = call.reshape(call.matmul(grouped, call.transpose(key, {0, 2, 3, 1})), {q[0], q[2], q[1], k[1]});
  scores = call.mul(scores, options.scale);
  if (stage >= 1 && options.softcap)
    scores = call.mul(call.unary(UnaryKind::Tanh, call.div(scores, *options.softcap)), *options.softcap);
  if (stage >= 2 && options.bias)
    scores = call.add(scores, options.bias);
  return stage == 3 ? call.softmax(scores) : scores;
}

Value attention(Call &call) {
  Value query = splitHeads(call, call.floatsOfRank(0, 3), "q_num_heads");
  Value key = withPast(call, 1), value = withPast(call, 2);
  ArrayRef<int64_t> q = shapeOf(query), k = shapeOf(key);
  if (q[0] != k[0] || q[3] != k[3] || k.drop_back() != shapeOf(value).drop_back())
    refuse("the query ", describe(call.input(0)), ", key ", describe(call.input(1)), " and value ",
           describe(call.input(2)), " do not suit each other");
  require(q[2] % k[2] == 0, "the ", k[2], " key heads do not divide the ", q[2], " query heads");
  Dims scores{q[0], q[2], q[1], k[1]};
  checkShape(scores, "the scores");

  AttentionOptions options{call.real("scale", 1 / std::sqrt(double(q[3])))};
  if (call.real("softcap", 0) > 0)
    options.softcap = call.real("softcap", 0);
  options.bias = attentionBias(call, scores);
  if (call.wants(3))
    call.setOutput(3, scoresOutput(call, query, key, options));
  return mergeHeads(call, call.attention(query, key, value, options).getResult());
}

Value rotaryEmbedding(Call &call) {
  Value input = splitHeads(call, call.floatsOfRank(0, 3), "num_heads");
  ArrayRef<int64_t> shape = shapeOf(input);
  int64_t asked = call.integer("rotary_embedding_dim", 0), width = asked == 0 ? shape[3] : asked, half = width / 2;
  require(width > 0 && width <= shape[3] && width % 2 == 0, "it cannot rotate ", width, " of ", shape[3], " channels");
  auto table = [&](size_t index) {
    Value values = call.floatsOfRank(index, 2);
    if (call.has(3))
      values = call.take(values, 0, call.ints(3));
    values = call.slice(values, -1, 0, std::min(half, shapeOf(values).back()));
    Call::requireBroadcastsTo(values, {shape[0], shape[1], half}, "each cache");
    return call.unsqueeze(values, -2);
  };
  Value cosine = table(1), sine = table(2);

  bool interleaved = call.flag("interleaved");
  Value real = call.slice(input, 3, 0, half, interleaved ? 2 : 1);
  Value imaginary = interleaved ? call.slice(input, 3, 1, half, 2) : call.slice(input, 3, half, half);
  Value first = call.sub(call.mul(real, cosine), call.mul(imaginary, sine));
  Value second = call.add(call.mul(real, sine), call.mul(imaginary, cosine));
  Value rotated = interleaved ? call.concat({call.unsqueeze(first, 4), call.unsqueeze(second, 4)}, 4)
                              : call.concat({first, second}, 3);
  rotated = call.reshape(rotated, withSize(shape, 3, width));
  return mergeHeads(call, joinAlong(call, {rotated, call.slice(input, 3, width, shape[3] - width)}, 3));
}

const Operator kAttentionOperators[] = {
    {"Attention", attention,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap "
     "softmax_precision"},
    {"RotaryEmbedding", rotaryEmbedding, "interleaved num_heads rotary_embedding_dim"},
};

} // namespace

ArrayRef<Operator> attentionOperators() { return kAttentionOperators; }

} // namespace hlx::importer
