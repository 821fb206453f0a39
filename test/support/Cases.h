// The one table of small graphs. Each is held against finite differences, against its decomposition, against itself
// after each pass, and against its kernels on every target.
#pragma once

#include "test/support/Graph.h"

#include <functional>
#include <ostream>

namespace hlx::testing {

struct Case {
  std::string name;
  std::function<void(Graph &)> body;
  /// Set where rounding hides from finite differences what the gradient sees, as under a mask of -3.4e38.
  bool absorbsSmallSteps = false;
};

using Cases = std::vector<Case>;

inline std::ostream &operator<<(std::ostream &out, const Case &item) { return out << item.name; }

void addElementCases(Cases &cases);
void addMovementCases(Cases &cases);
void addReductionCases(Cases &cases);
void addProductCases(Cases &cases);
void addAttentionCases(Cases &cases);

/// Every op and kind, at sizes of one and sizes that straddle tiles.
Cases smallCases();
/// Sizes that span many tiles and workgroups, which only a GPU runs in good time.
Cases largeCases();
/// Heads with cross-entropy, of up to three chunks of rows.
Cases lossCases();
/// Graphs with `length` ops in a row or side by side, of each kind whose code could grow with them.
Cases longCases(int64_t length);
/// Graphs of random ops and shapes, one for each seed from `first` on.
Cases randomCases(int first, int count);

} // namespace hlx::testing
