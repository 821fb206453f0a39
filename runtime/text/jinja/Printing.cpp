#include "runtime/text/jinja/Printing.h"

#include "runtime/support/Text.h"
#include "runtime/text/jinja/Strings.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace hlx::jinja {
namespace {

/// The shortest digits that read back as the same number, with an exponent where Python uses one.
std::string floatText(double number) {
  if (!std::isfinite(number))
    return std::isnan(number) ? "nan" : number > 0 ? "inf" : "-inf";
  const bool isPlain = number == 0 || (std::abs(number) >= 1e-4 && std::abs(number) < 1e16);
  char digits[40];
  const auto format = isPlain ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string text(digits, std::to_chars(std::begin(digits), std::end(digits), number, format).ptr);
  return isPlain && text.find('.') == text.npos ? text + ".0" : text;
}

/// `escape` gives what stands for a character, or nothing to keep it.
template <typename Escape>
Text escaped(const Text &text, Escape escape) {
  Text result;
  size_t kept = 0;
  spendBytes(text.size(), 4);
  for (size_t offset = 0; offset < text.size();) {
    const utf8::Character character = characterAt(text.view(), offset);
    offset += character.length;
    if (std::string replacement = escape(character.code); !replacement.empty()) {
      spendSteps();
      result.append(text, kept, offset - character.length);
      result.append(text.slice(offset - character.length, offset).rewritten(std::move(replacement)));
      kept = offset;
    }
  }
  result.append(text, kept, text.size());
  return result;
}

std::string escapeWithLetter(char32_t code, std::string_view characters, std::string_view letters) {
  const size_t index = code < 0x80 ? characters.find(static_cast<char>(code)) : characters.npos;
  return index == characters.npos ? "" : std::string{'\\', letters[index]};
}

void representString(const Text &text, Text &output) {
  const bool prefersDouble = text.view().find('\'') != std::string::npos && text.view().find('"') == std::string::npos;
  const char *quote = prefersDouble ? "\"" : "'";
  output.append(quote);
  output.append(escaped(text, [&](char32_t code) {
    if (code == static_cast<char32_t>(*quote))
      return joined("\\", quote);
    std::string brief = escapeWithLetter(code, "\\\n\r\t", "\\nrt");
    if (!brief.empty() || categoryOf(code) != unicode::Category::Unprintable)
      return brief;
    return formatted(code < 0x100 ? "\\x%02x" : code < 0x10000 ? "\\u%04x" : "\\U%08x", static_cast<unsigned>(code));
  }));
  output.append(quote);
}

class JsonWriter {
public:
  explicit JsonWriter(const JsonStyle &style) : style(style) {}

  void write(const Value &value, size_t level) {
    spendSteps();
    if (value.is(Value::String))
      writeString(value.text());
    else if (value.is(Value::List) && value.listKind() != ListKind::Generator)
      writeAll("[", value.items(), "]", level, [&](const Value &item) { write(item, level + 1); });
    else if (value.is(Value::Dict))
      writeObject(value.entries(), level);
    else
      output.append(scalarText(value));
  }

  Text output;

private:
  static std::string scalarText(const Value &value) {
    if (value.is(Value::None))
      return "null";
    if (value.is(Value::Boolean))
      return value.isTrue() ? "true" : "false";
    if (!value.isNumber())
      fail("cannot write ", value.is(Value::List) ? "a generator" : value.describe(), " as JSON");
    if (const double number = value.number(); !std::isfinite(number))
      return std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
    return std::string(printed(value).view());
  }

  void writeString(const Text &text) {
    output.append("\"");
    output.append(escaped(text, [&](char32_t character) {
      const auto code = static_cast<unsigned>(character);
      std::string brief = escapeWithLetter(code, "\"\\\n\r\t\b\f", "\"\\nrtbf");
      if (!brief.empty() || (code >= ' ' && (code < 0x7F || !style.asciiOnly)))
        return brief;
      if (code < 0x10000)
        return formatted("\\u%04x", code);
      return formatted("\\u%04x\\u%04x", 0xD800 + ((code - 0x10000) >> 10), 0xDC00 + (code & 0x3FF));
    }));
    output.append("\"");
  }

  void writeObject(Entries entries, size_t level) {
    if (style.sortsKeys)
      std::ranges::stable_sort(entries, isLess, &Entries::value_type::first);
    writeAll("{", entries, "}", level, [&](const Entries::value_type &entry) {
      writeString(entry.first.is(Value::String) ? entry.first.text() : Text(scalarText(entry.first)));
      output.append(style.keySeparator);
      write(entry.second, level + 1);
    });
  }

  template <typename Parts, typename Write>
  void writeAll(const char *opening, const Parts &parts, const char *closing, size_t level, Write writePart) {
    output.append(opening);
    for (const auto &part : parts) {
      if (&part != parts.data())
        output.append(style.itemSeparator);
      startLine(level + 1);
      writePart(part);
    }
    if (!parts.empty())
      startLine(level);
    output.append(closing);
  }

  void startLine(size_t level) {
    if (!style.indent)
      return;
    output.append("\n");
    for (size_t i = 0; i < level; ++i)
      output.append(*style.indent);
  }

  const JsonStyle &style;
};

} // namespace

void print(const Value &value, Text &output) {
  if (value.is(Value::String))
    output.append(value.text());
  else if (!value.is(Value::Undefined))
    represent(value, output);
}

Text printed(const Value &value) {
  Text text;
  print(value, text);
  return text;
}

void represent(const Value &value, Text &output) {
  spendSteps();
  const char *separator = "";
  switch (value.kind()) {
  case Value::Undefined:
    return output.append("Undefined");
  case Value::None:
    return output.append("None");
  case Value::Boolean:
    return output.append(value.isTrue() ? "True" : "False");
  case Value::Integer:
    return output.append(std::to_string(value.integer()));
  case Value::Float:
    return output.append(floatText(value.number()));
  case Value::String:
    return representString(value.text(), output);
  case Value::List: {
    const bool isTuple = value.listKind() == ListKind::Tuple;
    output.append(isTuple ? "(" : "[");
    for (const Value &item : value.items()) {
      output.append(std::exchange(separator, ", "));
      represent(item, output);
    }
    return output.append(!isTuple ? "]" : value.items().size() == 1 ? ",)" : ")");
  }
  case Value::Dict:
    output.append("{");
    for (const auto &[key, item] : value.entries()) {
      output.append(std::exchange(separator, ", "));
      represent(key, output);
      output.append(": ");
      represent(item, output);
    }
    return output.append("}");
  case Value::Other:
    fail("cannot print a function, a namespace or a loop");
  }
}

Text toJson(const Value &value, const JsonStyle &style) {
  JsonWriter writer(style);
  writer.write(value, 0);
  return std::move(writer.output);
}

Text escapeHtml(const Text &text) {
  Text result = escaped(text, [&](char32_t code) -> std::string {
    constexpr std::pair<char32_t, const char *> kEntities[] = {
        {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'\'', "&#39;"}, {'"', "&#34;"}};
    for (const auto &[character, entity] : kEntities)
      if (code == character && !text.isMarkup)
        return entity;
    return "";
  });
  result.isMarkup = true;
  return result;
}

} // namespace hlx::jinja
