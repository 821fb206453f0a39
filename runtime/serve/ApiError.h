#pragma once

#include <stdexcept>
#include <string>

namespace hlx::serve {

/// Ends a request with one of OpenAI's error objects.
struct ApiError : std::runtime_error {
  enum HttpStatus {
    BadRequest = 400,
    Unauthorized = 401,
    TooLarge = 413,
    TooManyRequests = 429,
    Internal = 500,
    Unavailable = 503
  };

  ApiError(int status, const std::string &message, std::string parameter = "", std::string code = "")
      : runtime_error(message), status(status), parameter(std::move(parameter)), code(std::move(code)) {}

  int status;
  /// The key of the request that is at fault, and a word for programs to go by. Either may be empty.
  std::string parameter, code;
};

} // namespace hlx::serve
