#pragma once

#include "runtime/data/CorpusImage.h"

namespace hlx::data {

/// Reads a file of text or records once, tokenizes it on all cores, and hands `sink` the bytes of its image.
Status writeCorpusImage(const DataFile &file, const RecordEncoder &encoder, CorpusImageWriter::Sink sink);

} // namespace hlx::data
