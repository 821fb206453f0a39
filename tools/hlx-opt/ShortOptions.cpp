#include "tools/hlx-opt/ShortOptions.h"

#include "compiler/backend/target/Target.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace hlx {
namespace {

using llvm::StringRef;

std::string backendOptions(StringRef values) {
  std::string options;
  for (StringRef value : llvm::split(values, ',')) {
    if (parseTarget(value))
      options += "target=";
    else if (llvm::is_contained({"auto", "all", "none"}, value))
      options += "fuse=";
    options += value.str() + " ";
  }
  return options;
}

} // namespace

std::string spellOutOptions(const std::string &word) {
  auto [flag, values] = StringRef(word).split('=');
  if (!flag.starts_with("-") || values.empty() || values.contains('='))
    return word;
  StringRef pass = flag.ltrim('-');
  if (llvm::is_contained({"legalize", "assign-precision", "split", "fuse"}, pass))
    return flag.str() + "=" + backendOptions(values);
  if (pass == "add-training")
    return "--add-training=loss=" + values.str();
  if (pass == "narrow-weights")
    return "--encode-weights=encoding=" + values.str();
  if (pass == "add-lora") {
    auto [rank, glob] = values.split(',');
    return "--add-lora=rank=" + rank.str() + (glob.empty() ? "" : " targets=" + glob.str());
  }
  return word;
}

} // namespace hlx
