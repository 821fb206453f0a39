// What all modes of hlx-run share.
#pragma once

#include "runtime/executor/Session.h"

namespace hlx {

struct CommonOptions {
  std::string plan;
  std::optional<uint32_t> device;
  std::string target;
  std::string weights;
  std::optional<uint64_t> seed;
  /// For --train and --bench.
  std::optional<double> dropout;
  /// Those of DataFlags.h, as they were typed.
  std::map<std::string, std::string> dataFlags;
  bool json = false;
};

/// The seed is that of --seed, else the plan's.
SessionOptions sessionOptions(const CommonOptions &options, const PlanFile &plan, std::vector<std::string> entries);

/// Opens a session and names its device and target on standard error.
Result<Session> openSession(std::shared_ptr<const PlanFile> plan, const SessionOptions &options);

/// Fails before any work is done if `output` cannot be written, or would replace the plan, the weights or `input`.
Status checkOutputPath(const std::string &output, const CommonOptions &options, const std::string &input);

/// Writes a result to standard output, where a full disk is a failure too.
Status printResult(std::string_view text);

} // namespace hlx
