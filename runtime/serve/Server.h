#pragma once

#include "runtime/executor/Session.h"

#include <functional>

namespace hlx::serve {

struct ServerOptions {
  std::string host = "127.0.0.1";
  /// Zero takes any that is free.
  int port = 8080;
  /// Empty if none is asked for.
  std::string apiKey;
  /// See readChatTemplate. Empty for the model's own.
  std::string chatTemplate;
  /// How many requests may wait for a slot.
  size_t queueLimit = 256;
};

/// Serves until a signal asks it to stop, and then finishes the requests that it has taken. The session needs
/// generate::allEntries. `onListening` gets the port.
Status runServer(const Session &session, const ServerOptions &options, const std::function<void(int)> &onListening);

} // namespace hlx::serve
