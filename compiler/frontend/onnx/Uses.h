#pragma once

#include "compiler/frontend/onnx/Graph.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringMap.h"

namespace hlx::importer {

struct Use {
  const Node *node;
  size_t input;
};

/// Who reads each value of a graph.
class Uses {
public:
  explicit Uses(const Graph &graph) {
    graph.forEachNode([&](const Node &node) {
      for (auto [index, input] : llvm::enumerate(node.inputs))
        if (!input.empty())
          uses[input].push_back({&node, index});
    });
  }

  llvm::ArrayRef<Use> of(llvm::StringRef name) const {
    auto found = uses.find(name);
    return found == uses.end() ? llvm::ArrayRef<Use>() : llvm::ArrayRef(found->second);
  }

  /// The first use that `matches`, directly or at most a few nodes of the operators `through` away.
  const Use *find(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> through,
                  llvm::function_ref<bool(const Use &)> matches) const {
    constexpr size_t kMaxVisited = 64;
    std::vector<llvm::StringRef> queue{name};
    for (size_t next = 0; next < queue.size() && next < kMaxVisited; ++next)
      for (const Use &use : of(queue[next])) {
        if (matches(use))
          return &use;
        if (llvm::is_contained(through, use.node->op) && !use.node->outputs.empty())
          queue.emplace_back(use.node->outputs[0]);
      }
    return nullptr;
  }

private:
  llvm::StringMap<std::vector<Use>> uses;
};

} // namespace hlx::importer
