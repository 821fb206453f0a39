#include "test/support/Cases.h"

namespace hlx::testing {
namespace {

void concatOfInputs(Graph &g, int64_t length) {
  SmallVector<Value> parts;
  for (int64_t part = 0; part < length; ++part)
    parts.push_back(g.floats({2, 1 + part % 3}));
  g.output(g.concat(parts, 1));
}

/// Its gradient is a sum of as many pads.
void concatOfSlices(Graph &g, int64_t length) {
  Value whole = g.weight({length, 3});
  SmallVector<Value> parts;
  for (int64_t part = 0; part < length; ++part)
    parts.push_back(g.slice(whole, 0, length - 1 - part, 1));
  g.output(g.concat(parts, 1));
}

/// As in an exported loop that appends to its result.
void concatChain(Graph &g, int64_t length) {
  Value result = g.floats({1, 2});
  for (int64_t link = 0; link < length; ++link)
    result = g.concat({g.floats({1, 2}), result}, 0);
  g.output(result);
}

void padChain(Graph &g, int64_t length) {
  Value result = g.floats({2, 3});
  for (int64_t link = 0; link < length; ++link)
    result = g.pad(result, link % 2, 1, shapeOf(result)[link % 2] + 1);
  g.output(result);
}

void gatherChain(Graph &g, int64_t length) {
  Value result = g.floats({1, 5, 3}), order = g.intsOf({1, 5}, {1, 2, 4, 0, 3});
  for (int64_t link = 0; link < length; ++link)
    result = g.gather(result, order);
  g.output(result);
}

/// No two of these transposes cancel, so each doubles the text of an index.
void shuffleChain(Graph &g, int64_t length) {
  Value result = g.floats({7, 5});
  for (int64_t link = 0; link < length; ++link)
    result = g.reshape(g.transpose(result, {1, 0}), {7, 5});
  g.output(result);
}

void sumChain(Graph &g, int64_t length) {
  Value result = g.floats({6});
  for (int64_t link = 0; link < length; ++link)
    result = g.add(result, g.floats({6}));
  g.output(result);
}

Value sumOfHalves(Graph &g, int64_t count) {
  if (count == 1)
    return g.floats({6});
  Value first = sumOfHalves(g, count / 2);
  return g.add(first, sumOfHalves(g, count - count / 2));
}

void sumTree(Graph &g, int64_t length) { g.output(sumOfHalves(g, length)); }

} // namespace

Cases longCases(int64_t length) {
  Cases cases;
  for (auto [name, body] : {std::pair("concat_of_inputs", &concatOfInputs),
                            {"concat_of_slices", &concatOfSlices},
                            {"concat_chain", &concatChain},
                            {"pad_chain", &padChain},
                            {"gather_chain", &gatherChain},
                            {"shuffle_chain", &shuffleChain},
                            {"sum_chain", &sumChain},
                            {"sum_tree", &sumTree}})
    cases.push_back({name, [body, length](Graph &g) { body(g, length); }});
  return cases;
}

} // namespace hlx::testing
