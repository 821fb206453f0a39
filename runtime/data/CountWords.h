#pragma once

#include "runtime/data/DataOptions.h"
#include "runtime/data/Dataset.h"
#include "runtime/text/learning/LearnTokenizer.h"

namespace hlx::data {

/// Hands `counter` all running text, or the text of all records and their messages. See openDataFiles for `path`.
Status countWords(const std::string &path, const Columns &columns, const Notify &notify, WordCounter &counter);

} // namespace hlx::data
