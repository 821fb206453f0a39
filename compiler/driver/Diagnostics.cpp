#include "compiler/driver/Diagnostics.h"

#include "runtime/support/Text.h"
#include "llvm/ADT/StringExtras.h"

namespace hlx {
namespace {

std::string describePlace(Location location) {
  if (auto name = location->findInstanceOf<mlir::NameLoc>())
    return "in " + inQuotes(name.getName().getValue()) + ": ";
  if (auto line = location->findInstanceOf<mlir::FileLineColLoc>())
    return joined(printable(line.getFilename().getValue()), ':', line.getLine(), ": ");
  return {};
}

const char *describeSeverity(mlir::DiagnosticSeverity severity) {
  using enum mlir::DiagnosticSeverity;
  return severity == Error ? "error" : severity == Warning ? "warning" : severity == Remark ? "remark" : "note";
}

} // namespace

std::string describe(const mlir::Diagnostic &diagnostic) {
  std::string message = diagnostic.str();
  // Only a failed shader has more than one line: its source.
  auto lines = llvm::map_to_vector(llvm::split(message, '\n'), [](StringRef line) { return printable(line); });
  return joined(describeSeverity(diagnostic.getSeverity()), ": ", describePlace(diagnostic.getLocation()),
                llvm::join(lines, "\n"));
}

LogicalResult report(MLIRContext &context, const Status &status) {
  return status.ok() ? success() : mlir::emitError(mlir::UnknownLoc::get(&context), status.message());
}

} // namespace hlx
