#include "runtime/data/CountWords.h"

#include "runtime/data/Record.h"
#include "runtime/data/files/RecordFiles.h"
#include "runtime/data/files/RunningText.h"
#include "runtime/support/Text.h"

namespace hlx::data {
namespace {

using jinja::Value;

/// Content is a string, or a list of parts that may have `text`.
Status addContent(const Value *content, WordCounter &counter) {
  if (!content)
    return {};
  if (content->is(Value::List))
    for (const Value &part : content->items())
      HLX_TRY(addContent(part.is(Value::Dict) ? part.find("text") : &part, counter));
  return content->is(Value::String) ? counter.add(std::string(content->view())) : Status();
}

Status addRecord(const RawRecord &raw, const Columns &columns, WordCounter &counter) {
  HLX_ASSIGN(const Value fields, raw.fields());
  HLX_ASSIGN(const Record record, readRecord(fields, columns));
  if (!record.conversation)
    return counter.add(record.prompt + record.text);
  for (const Value &message : record.conversation->messages)
    HLX_TRY(addContent(message.find("content"), counter));
  return {};
}

} // namespace

Status countWords(const std::string &path, const Columns &columns, const Notify &notify, WordCounter &counter) {
  HLX_ASSIGN(const std::vector<DataFile> files, openDataFiles(path, columns, notify));
  for (const DataFile &file : files) {
    if (file.format == Format::Text)
      HLX_TRY(readRunningText(file, [&](std::string piece) { return counter.add(std::move(piece)); }));
    else if (!file.hasRecords())
      return Status::error(inQuotes(file.name), " holds numbers, not text");
    else
      HLX_TRY(readRecords(file, columns, notify, [&](const RawRecord &raw) {
        const Status status = addRecord(raw, columns, counter);
        return status.ok() ? status : Status::error(printable(file.name), ":", raw.line, ": ", status.message());
      }));
  }
  return {};
}

} // namespace hlx::data
