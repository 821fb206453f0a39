#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// How a tensor lies in memory: rows of `rowLength` elements, `pitch` elements apart. Zeros mean dense.
struct Layout {
  int64_t rowLength = 0, pitch = 0;
  bool padsLastRow = false;

  bool isDense() const { return rowLength == pitch; }
  /// The number of elements from the first to just past the last.
  int64_t extent(int64_t size) const {
    return isDense() ? size : (size / rowLength - 1) * pitch + (padsLastRow ? pitch : rowLength);
  }
  bool operator==(const Layout &) const = default;
};

/// Looking up a value that it lacks gives the dense layout.
using LayoutMap = DenseMap<Value, Layout>;

/// The layouts in an entry that has passed insertCopies. Buffers and constants are dense, the parts of a concatenation
/// lie inside it, and other results have padded rows.
LayoutMap findLayouts(EntryOp entry);

} // namespace hlx
