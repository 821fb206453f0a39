#pragma once

#include "runtime/data/files/DataFile.h"

namespace hlx::data {

/// Hands `sink` a text file in pieces of about a megabyte, cut where no tokenizer joins the two sides.
Status readRunningText(const DataFile &file, const std::function<Status(std::string piece)> &sink);

} // namespace hlx::data
