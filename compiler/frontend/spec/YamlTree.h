#pragma once

#include "runtime/support/Status.h"

#include <memory>
#include <string_view>
#include <vector>

namespace hlx::spec {

/// A YAML node with its line. Unlike yaml-cpp's own tree it keeps duplicate keys, and it cannot have cycles.
struct YamlNode {
  enum class Kind { Null, Scalar, List, Map };

  Kind kind = Kind::Null;
  int line = 1;
  std::string text;
  /// A map's keys and values alternate. An alias shares its anchor's node.
  std::vector<std::shared_ptr<const YamlNode>> children;
};

/// Parses the one document of a file in UTF-8, UTF-16 or UTF-32. Failures start with `path:line:`.
Result<std::shared_ptr<const YamlNode>> parseYaml(std::string_view text, const std::string &path);

} // namespace hlx::spec
