#include "runtime/generate/PlanAbilities.h"
#include "runtime/serve/Server.h"
#include "runtime/support/MappedFiles.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"

#include <CLI/CLI.hpp>

namespace hlx {
namespace {

constexpr int kFailure = 1, kWrongUsage = 2;
/// Each waiting request holds a thread.
constexpr size_t kLongestQueue = 4096;

struct Arguments {
  std::string plan;
  SessionOptions session;
  serve::ServerOptions server;
};

void addOptions(CLI::App &app, Arguments &arguments) {
  serve::ServerOptions &server = arguments.server;
  // An unset shell variable must not turn into a server that is open to all.
  auto isGiven = [](const std::string &text) { return std::string(text.empty() ? "the value is empty" : ""); };
  app.add_option("PLAN", arguments.plan, "A plan from hlxc")->required();
  app.add_option("--host", server.host, "The address to listen on (default: 127.0.0.1)")
      ->type_name("ADDRESS")
      ->check(isGiven);
  app.add_option("--port", server.port, "The port (default: 8080); 0 takes any that is free")
      ->type_name("N")
      ->check(CLI::Range(0, UINT16_MAX).description(""));
  app.add_option("--api-key", server.apiKey, "The key that clients must send")
      ->type_name("KEY")
      ->envname("HLX_API_KEY")
      ->check(isGiven);
  app.add_option("--queue", server.queueLimit, "How many requests may wait for a slot (default: 256)")
      ->type_name("N")
      ->check(CLI::Range(size_t(0), kLongestQueue).description(""));
  app.add_option("--chat-template", server.chatTemplate, "A Jinja file, chatml, or one of the model's named templates")
      ->type_name("FILE")
      ->check(isGiven);
  app.add_option("--weights", arguments.session.weightsFile, "Weights or a checkpoint, in place of the plan's")
      ->type_name("FILE")
      ->check(isGiven);
  app.add_option("--device", arguments.session.device, "A device's number in hlx-run --list-devices")->type_name("N");
  app.add_option("--target", arguments.session.target, "One of the plan's targets (default: the fastest that runs)")
      ->type_name("NAME");
}

Status servePlan(Arguments &arguments) {
  HLX_ASSIGN(const std::shared_ptr<const PlanFile> plan, PlanFile::open(arguments.plan));
  HLX_ASSIGN(arguments.session.entries, generate::allEntries(*plan));
  arguments.session.seed = plan->table().training() ? plan->table().training()->seed() : 0;
  HLX_ASSIGN(const Session session, Session::open(plan, arguments.session));
  std::fprintf(stderr, "Running on %s\n", session.describe().c_str());
  if (generate::slotCount(*plan) == 1)
    std::fputs("note: the plan has one slot, so requests take turns; hlxc --dim slots=N gives it more\n", stderr);
  const std::string &host = arguments.server.host;
  return serve::runServer(session, arguments.server, [&](int port) {
    const bool isIpv6 = host.find(':') != host.npos;
    std::fprintf(stderr, "Listening on http://%s:%d/v1\n", printable(isIpv6 ? "[" + host + "]" : host).c_str(), port);
  });
}

int fail(int exitStatus, const std::string &message) {
  std::fprintf(stderr, "hlx-serve: error: %s\n", message.c_str());
  return exitStatus;
}

int run(int argc, char **argv) {
  CLI::App app("Serves a plan's language model over OpenAI's protocol.", "hlx-serve");
  app.set_version_flag("--version", "hlx-serve " HLX_VERSION);
  Arguments arguments;
  addOptions(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::ParseError &error) {
    return fail(kWrongUsage, printable(error.what()) + "; see hlx-serve --help");
  }
  const Status status = servePlan(arguments);
  return status.ok() ? 0 : fail(kFailure, status.message());
}

} // namespace
} // namespace hlx

int main(int argc, char **argv) {
  hlx::reserveStandardStreams();
  hlx::ignoreWriteSignals();
  hlx::catchTruncatedFiles("hlx-serve");
  try {
    return hlx::run(argc, argv);
  } catch (const std::exception &error) {
    return hlx::fail(hlx::kFailure, hlx::printable(error.what()));
  }
}
