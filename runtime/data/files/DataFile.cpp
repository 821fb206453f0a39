#include "runtime/data/files/DataFile.h"

#include "runtime/data/TokenSequence.h"
#include "runtime/data/files/RecordFiles.h"
#include "runtime/support/LetterCase.h"
#include "runtime/support/Lists.h"
#include "runtime/support/Paths.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <filesystem>

namespace hlx::data {
namespace {

using namespace std::string_view_literals;
namespace fs = std::filesystem;

constexpr size_t kNamesInANote = 8;

/// Without that of the compression.
std::string innerExtensionOf(const std::string &path) {
  const std::string outer = lowered(extensionOf(path));
  const bool isWrapper = outer == ".gz" || outer == ".gzip" || outer == ".zst" || outer == ".zstd";
  return isWrapper ? lowered(extensionOf(path.substr(0, path.size() - outer.size()))) : outer;
}

std::optional<Format> formatByName(const std::string &path) {
  static const std::map<std::string, Format> formats = {
      {".txt", Format::Text},       {".jsonl", Format::Json}, {".ndjson", Format::Json},
      {".json", Format::Json},      {".csv", Format::Table},  {".tsv", Format::Table},
      {".tab", Format::Table},      {".bin", Format::Tokens}, {".safetensors", Format::Tensors},
      {".parquet", Format::Parquet}};
  const auto found = formats.find(innerExtensionOf(path));
  return found == formats.end() ? std::nullopt : std::optional(found->second);
}

/// What a file is, with advice, if it has a format that users bring and HLX does not read.
const char *foreignFormatOf(std::string_view bytes) {
  constexpr std::pair<std::string_view, const char *> kByMagic[] = {
      {"ARROW1\0\0"sv, "Arrow; write it as Parquet, as with `to_parquet` of `datasets`"},
      {"\x93NUMPY", "a NumPy array; write token ids with `tofile` to a .bin file, or tensors as safetensors"},
      {"PK\x03\x04",
       "a ZIP archive, such as a spreadsheet or a PyTorch file; unpack it, or save it as CSV or safetensors"},
      {"\xD0\xCF\x11\xE0", "an Office document; save it as CSV or as text"},
      {"\xFD"
       "7zXZ",
       "compressed with xz; unpack it, or use gzip or Zstandard"},
      {"BZh91AY&SY", "compressed with bzip2; unpack it, or use gzip or Zstandard"},
      {"SQLite format 3\0"sv, "an SQLite database; export a table as CSV"},
      {"%PDF-", "a PDF document; extract its text"}};
  for (const auto &[magic, description] : kByMagic)
    if (bytes.starts_with(magic))
      return description;
  return nullptr;
}

Result<Format> formatByContents(const DataFile &file, const Columns &columns) {
  std::string start;
  HLX_TRY(TextReader(file.contents.text(), file.name).readPiece(start));
  std::string_view rest = start;
  auto skips = [&](char wanted) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\n"), rest.size()));
    const bool isNext = rest.starts_with(wanted);
    rest.remove_prefix(isNext);
    return isNext;
  };
  skips('[');
  if (skips('{') && skips('"'))
    return Format::Json;
  return isTableHeader(std::string_view(start).substr(0, start.find('\n')), columns) ? Format::Table : Format::Text;
}

Result<DataFile> openDataFile(const std::string &path, const Columns &columns, const Notify &notify) {
  HLX_ASSIGN(SharedBytes contents, mapFile(path));
  if (const char *description = foreignFormatOf(contents.text()))
    return Status::error(printable(path), ": the file is ", description);
  const std::optional<Format> named = TokenSequence::hasLlmcHeader(contents)    ? Format::Tokens
                                      : contents.text().starts_with("PAR1\x15") ? Format::Parquet
                                                                                : formatByName(path);
  DataFile file{path, contents, named.value_or(Format::Text)};
  if (file.format == Format::Tokens || file.format == Format::Tensors) {
    if (innerExtensionOf(path) != lowered(extensionOf(path)))
      return Status::error(printable(path), ": token files and tensors are read in place; unpack the file first");
  } else if (file.format == Format::Text) {
    HLX_ASSIGN(const Format apparent, formatByContents(file, columns));
    if (!named)
      file.format = apparent;
    else if (apparent != Format::Text)
      notify(joined("warning: ", inQuotes(path), " is read as running text, but looks like ",
                    apparent == Format::Json ? "JSON; for records, name it .jsonl"
                                             : "a table; for records, name it .csv"));
  }
  return file;
}

std::string describeNames(std::span<const std::string> paths) {
  const auto shown = paths.first(std::min(paths.size(), kNamesInANote));
  return commaSeparated(shown, [](const std::string &path) { return inQuotes(fileNameOf(path)); }) +
         (shown.size() < paths.size() ? joined(" and ", paths.size() - shown.size(), " more") : "");
}

Result<std::vector<std::string>> listFolder(const std::string &folder, const Notify &notify) {
  std::error_code error;
  std::vector<std::string> all, taken, passed;
  for (const fs::path &path : fs::directory_iterator(folder, error))
    if (!path.filename().string().starts_with('.'))
      all.push_back(path.string());
  if (error)
    return Status::error("cannot read ", inQuotes(folder), ": ", error.message());
  std::ranges::sort(all);
  for (const std::string &path : all)
    (formatByName(path) && !fs::is_directory(path, error) ? taken : passed).push_back(path);
  if (taken.empty())
    return Status::error("the folder ", inQuotes(folder),
                         " has no .jsonl, .json, .csv, .tsv, .parquet, .txt or .bin file",
                         passed.empty() ? "" : ", only " + describeNames(passed));
  if (!passed.empty())
    notify(joined(printable(folder), ": passing over ", describeNames(passed)));
  return taken;
}

Result<std::vector<std::string>> listFiles(const std::string &list, const Notify &notify) {
  const bool isList = !pathExists(list) && !pathExists(expandWildcards(list).front());
  std::vector<std::string> files;
  for (size_t begin = 0, end = 0; begin <= list.size(); begin = end + 1) {
    end = isList ? std::min(list.find(',', begin), list.size()) : list.size();
    for (const std::string &path : expandWildcards(list.substr(begin, end - begin))) {
      std::error_code ignored;
      HLX_ASSIGN(auto inside, fs::is_directory(path, ignored) ? listFolder(path, notify) : Result(std::vector{path}));
      files.insert(files.end(), inside.begin(), inside.end());
    }
  }
  if (files.size() > 1)
    notify(joined("joining ", files.size(), " files: ", describeNames(files)));
  return files;
}

} // namespace

Result<std::vector<DataFile>> openDataFiles(const std::string &path, const Columns &columns, const Notify &notify) {
  HLX_ASSIGN(std::vector<std::string> paths, listFiles(path, notify));
  std::vector<DataFile> files;
  for (const std::string &name : paths) {
    HLX_ASSIGN(DataFile file, openDataFile(name, columns, notify));
    if (!files.empty() && file.format == Format::Tensors)
      return Status::error(inQuotes(path), " names ", paths.size(), " files, but files of tensors cannot be joined");
    if (!files.empty() && file.format != files[0].format && !(file.hasRecords() && files[0].hasRecords()))
      return Status::error(inQuotes(name), " does not hold the same kind of data as ", inQuotes(files[0].name),
                           ": records, running text, tokens and tensors cannot be joined");
    files.push_back(std::move(file));
  }
  return files;
}

} // namespace hlx::data
