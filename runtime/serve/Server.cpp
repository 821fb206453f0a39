#include "runtime/serve/Server.h"

#include "runtime/serve/Answer.h"
#include "runtime/support/Signals.h"
#include "runtime/support/Text.h"

// With the usual five, a burst of clients would wait seconds to connect.
#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#include <httplib.h>

namespace hlx::serve {
namespace {

using namespace std::chrono_literals;
using httplib::Request;
using httplib::Response;
using Handling = httplib::Server::HandlerResponse;

/// A million tokens of text fit.
constexpr size_t kMaxBodyBytes = 8 << 20;
/// A connection has a thread. These are for those that are idle, or that only get a refusal.
constexpr size_t kSpareThreads = 64;
/// How soon a client that has left, or a signal, is noticed.
constexpr auto kPatience = 50ms;

void respond(Response &response, const Json &body) { response.set_content(textOf(body), "application/json"); }

void refuse(Response &response, const ApiError &error) {
  response.status = error.status;
  respond(response, errorObject(error));
}

/// Takes as long wherever the two differ, so that the time gives no key away.
bool isSameSecret(std::string_view given, std::string_view secret) {
  unsigned difference = given.size() != secret.size();
  for (size_t index = 0; index < given.size(); ++index)
    difference |= given[index] ^ secret[index % secret.size()];
  return difference == 0;
}

/// httplib would take the body of `curl -d` for a form, and refuse a long one.
std::string readBody(const Request &request, const httplib::ContentReader &reader) {
  if (request.is_multipart_form_data())
    throw ApiError(ApiError::BadRequest, "the body must be JSON, not a form");
  std::string body;
  const bool isWhole =
      reader([&](const char *bytes, size_t size) { return body.append(bytes, size).size() <= kMaxBodyBytes; });
  if (std::max<size_t>(body.size(), request.get_header_value_u64("Content-Length")) > kMaxBodyBytes)
    throw ApiError(ApiError::TooLarge, "the body is larger than " + describeBytes(kMaxBodyBytes));
  if (!isWhole)
    throw ApiError(ApiError::BadRequest, "the body did not arrive whole");
  return body;
}

bool sendEvent(httplib::DataSink &sink, const std::string &data) {
  const std::string event = "data: " + data + "\n\n";
  return sink.write(event.data(), event.size());
}

/// Sends what there is. False if the client has left.
bool streamMore(Answer &answer, Mailbox &mailbox, bool sendsUsage, httplib::DataSink &sink) {
  try {
    for (Progress &progress : mailbox.collect(kPatience))
      if (!sendEvent(sink, textOf(answer.add(std::move(progress)))))
        return false;
    if (!answer.isComplete())
      return sink.is_writable();
    if (sendsUsage)
      sendEvent(sink, textOf(answer.usageChunk()));
  } catch (const ApiError &error) {
    sendEvent(sink, textOf(errorObject(error)));
  }
  sendEvent(sink, "[DONE]");
  sink.done();
  return true;
}

class Server {
public:
  Server(const Session &session, const ServerOptions &options, const PlanTokenizer &tokens, const RequestReader &reader)
      : options(options), tokenizer(*tokens.tokenizer), reader(reader),
        model(flatbuffers::GetString(session.plan().table().model_name())),
        context(generate::contextLength(session.plan())), scheduler(session, tokenizer, options.queueLimit) {
    configureConnections();
    addRefusals();
    addRoutes();
  }

  Status run(const std::function<void(int)> &onListening) {
    const int port = options.port == 0                               ? http.bind_to_any_port(options.host)
                     : http.bind_to_port(options.host, options.port) ? options.port
                                                                     : -1;
    if (port < 0)
      return Status::error("cannot listen on ", inQuotes(options.host), ", port ", options.port,
                           ": the port is taken, or the address is not this machine's");
    catchStopSignals();
    std::thread listener([&] { http.listen_after_bind(); });
    http.wait_until_ready();
    onListening(port);
    while (http.is_running() && !stopRequested() && scheduler.load().device.ok())
      std::this_thread::sleep_for(kPatience);
    // Stopping httplib would cut the streams off.
    isDraining = true;
    while (openRequests > 0)
      std::this_thread::sleep_for(kPatience);
    http.stop();
    listener.join();
    return scheduler.load().device;
  }

private:
  void configureConnections() {
    const size_t threads = scheduler.load().slots + options.queueLimit + kSpareThreads;
    http.new_task_queue = [threads] { return new httplib::ThreadPool(threads); };
    http.set_tcp_nodelay(true).set_payload_max_length(kMaxBodyBytes).set_write_timeout(60s);
    // httplib's own choice would let a second server share the port.
    http.set_socket_options([](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
  }

  void addRefusals() {
    http.set_exception_handler([](const Request &, Response &response, const std::exception_ptr &thrown) {
      try {
        std::rethrow_exception(thrown);
      } catch (const ApiError &error) {
        refuse(response, error);
      } catch (const std::exception &error) {
        refuse(response, {ApiError::Internal, error.what()});
      }
    });
    http.set_error_handler([](const Request &request, Response &response) {
      if (!response.body.empty())
        return Handling::Unhandled;
      refuse(response, {response.status, joined(httplib::status_message(response.status), ": ",
                                                printable(request.method), " ", printable(request.path))});
      return Handling::Handled;
    });
  }

  void addRoutes() {
    for (auto [path, route] :
         {std::pair("/v1/chat/completions", Route::Chat), std::pair("/v1/completions", Route::Completion)})
      http.Post(path, [this, route](const Request &request, Response &response, const httplib::ContentReader &content) {
        complete(route, readBody(request, content), request, response);
      });
    http.Get("/v1/models", [this](const Request &request, Response &response) {
      checkKey(request);
      respond(response, {{"object", "list"}, {"data", Json::array({describeModel()})}});
    });
    http.Get("/v1/models/.+", [this](const Request &request, Response &response) {
      checkKey(request);
      respond(response, describeModel());
    });
    http.Get("/health", [this](const Request &, Response &response) {
      checkNotDraining();
      const Scheduler::Load load = scheduler.load();
      respond(response,
              {{"status", "ok"}, {"slots", load.slots}, {"busy_slots", load.busySlots}, {"waiting", load.waiting}});
    });
  }

  Json describeModel() const {
    return {
        {"id", model}, {"object", "model"}, {"created", startTime}, {"owned_by", "hlx"}, {"max_model_len", context}};
  }

  void checkKey(const Request &request) const {
    if (!options.apiKey.empty() && !isSameSecret(request.get_header_value("Authorization"), "Bearer " + options.apiKey))
      throw ApiError(ApiError::Unauthorized, "the API key is missing or wrong; send 'Authorization: Bearer KEY'", "",
                     "invalid_api_key");
  }

  void checkNotDraining() const {
    if (isDraining)
      throw ApiError(ApiError::Unavailable, "the server is shutting down");
  }

  void complete(Route route, const std::string &body, const Request &request, Response &response) {
    checkKey(request);
    ++openRequests;
    const std::shared_ptr<void> whileOpen(nullptr, [this](void *) { --openRequests; });
    checkNotDraining();
    const CompletionRequest completion = reader.read(route, body);
    const std::shared_ptr<Mailbox> mailbox = scheduler.submit(completion);
    const auto answer = std::make_shared<Answer>(completion, model, tokenizer);
    if (completion.streams) {
      response.set_header("Cache-Control", "no-cache");
      response.set_chunked_content_provider(
          "text/event-stream",
          [answer, mailbox, whileOpen, sendsUsage = completion.streamsUsage](size_t, httplib::DataSink &sink) {
            return streamMore(*answer, *mailbox, sendsUsage, sink);
          });
      return;
    }
    while (!answer->isComplete()) {
      if (request.is_connection_closed())
        throw ApiError(ApiError::BadRequest, "the client closed the connection before its answer was ready");
      for (Progress &progress : mailbox->collect(kPatience))
        answer->add(std::move(progress));
    }
    respond(response, answer->whole());
  }

  const ServerOptions &options;
  const Tokenizer &tokenizer;
  const RequestReader &reader;
  const std::string model;
  const int64_t context;
  const std::time_t startTime = std::time(nullptr);
  Scheduler scheduler;
  std::atomic<bool> isDraining = false;
  std::atomic<size_t> openRequests = 0;
  httplib::Server http;
};

} // namespace

Status runServer(const Session &session, const ServerOptions &options, const std::function<void(int)> &onListening) {
  HLX_ASSIGN(const PlanTokenizer tokens, loadTokenizer(session.plan()));
  const Result<ChatTemplate> chatTemplate = ChatTemplate::load(tokens, options.chatTemplate);
  if (!options.chatTemplate.empty())
    HLX_TRY(chatTemplate.status());
  HLX_ASSIGN(const TextRequest chatSampling, chatDefaults(tokens, {{.temperature = 1}}));
  const RequestReader reader(session.plan(), tokens, chatTemplate, chatSampling);
  return Server(session, options, tokens, reader).run(onListening);
}

} // namespace hlx::serve
