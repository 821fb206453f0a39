#include "tools/hlx-run/CommonOptions.h"

#include "runtime/support/Paths.h"
#include "runtime/support/Text.h"

#include <cerrno>
#include <cstring>

namespace hlx {

SessionOptions sessionOptions(const CommonOptions &options, const PlanFile &plan, std::vector<std::string> entries) {
  const plan::TrainingDefaults *defaults = plan.table().training();
  return {.entries = std::move(entries),
          .device = options.device,
          .target = options.target,
          .seed = options.seed.value_or(defaults ? defaults->seed() : 0),
          .weightsFile = options.weights};
}

Result<Session> openSession(std::shared_ptr<const PlanFile> plan, const SessionOptions &options) {
  HLX_ASSIGN(Session session, Session::open(std::move(plan), options));
  std::fprintf(stderr, "Running on %s\n", session.describe().c_str());
  return session;
}

Status checkOutputPath(const std::string &output, const CommonOptions &options, const std::string &input) {
  for (const std::string &source : {options.plan, options.weights, input})
    if (!source.empty() && isSameFile(output, source))
      return Status::error("writing ", inQuotes(output), " would replace a file that this run reads");
  // Opening a pipe and closing it again would end its reader.
  return isPipe(output) ? Status() : AtomicFile::create(output).status();
}

Status printResult(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    return Status::error("cannot write to standard output: ", std::strerror(errno));
  return {};
}

} // namespace hlx
