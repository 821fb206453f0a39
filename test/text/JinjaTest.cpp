#include "runtime/support/Files.h"
#include "runtime/text/jinja/Template.h"
#include "test/support/Expect.h"

namespace hlx::jinja {
namespace {

using test::failsWith;
using test::must;

Result<Text> render(std::string_view source, const Variables &variables = {}) {
  HLX_ASSIGN(const Template parsed, Template::parse(source));
  return parsed.render(variables);
}

std::string repeated(std::string_view text, int count) {
  std::string result;
  while (count-- > 0)
    result += text;
  return result;
}

/// The file's first line has the variables. Each other has a template and what Python's Jinja makes of it, which is
/// null for an error. test/peers/jinja_check.py holds the file to that.
TEST(Jinja, WritesWhatPythonWrites) {
  std::istringstream lines(std::string(must(mapFile("test/text/jinja_cases.jsonl")).text()));
  std::string line;
  std::getline(lines, line);
  Variables variables;
  const Value given = must(parseJson(line));
  for (const auto &[name, value] : given.entries())
    variables.emplace_back(name.view(), value);
  int count = 0;
  for (; std::getline(lines, line); ++count) {
    const Items pair = must(parseJson(line)).items();
    const Result<Text> text = render(pair[0].view(), variables);
    if (pair[1].isGiven())
      EXPECT_EQ(text.ok() ? text->view() : text.status().message(), pair[1].view()) << pair[0].view();
    else
      EXPECT_FALSE(text.ok()) << pair[0].view();
  }
  EXPECT_GT(count, 70);
}

TEST(Jinja, KeepsTheOriginOfText) {
  const Text text = must(
      render("{% macro f(t) %}<{{ t.split('|')[-1] | trim }}>{% endmacro %}{{ f(a) ~ ([b] | tojson) + b.upper() }}",
             {{"a", Text("no| yes ", 4)}, {"b", Text("\"q", 5)}}));
  std::string runs;
  for (const Text::Run &run : text.runs())
    runs += joined(run.origin, ":", text.view().substr(run.begin, run.end - run.begin), " ");
  EXPECT_EQ(text.view(), R"(<yes>["\"q"]"Q)");
  EXPECT_EQ(runs, R"(4:yes 5:\"q 5:"Q )");
}

TEST(Jinja, NamesWhatItLacksAndWhere) {
  EXPECT_TRUE(failsWith(render("a\n{{ 1 | urlize }}"), "the filter 'urlize' is not supported (line 2"));
  EXPECT_TRUE(failsWith(render("{{ 1 is prime }}"), "the test 'prime'"));
  EXPECT_TRUE(failsWith(render("\n\n{% include 'a' %}"), "the statement 'include' is not supported here (line 3"));
  EXPECT_TRUE(failsWith(render("{{ 'a'.casefold() }}"), "'casefold'"));
  EXPECT_TRUE(failsWith(render("{{ 'a' | trim(side=1) }}"), "the argument 'side'"));
  EXPECT_TRUE(failsWith(render("{{ 2 ** 64 }}"), "64 bits"));
}

TEST(Jinja, BoundsTimeAndMemory) {
  constexpr const char *kEqualityOfDeepTrees =
      "{% set n = namespace(a=[], b=[]) %}{% for i in range(60) %}"
      "{% set n.a, n.b = [n.a, n.a], [n.b, n.b] %}{% endfor %}{{ n.a == n.b }}";
  for (const char *source :
       {"{{ 'a' * 10 ** 12 }}", "{{ 'a'.center(10 ** 15) }}", "{{ [1] * 10 ** 12 }}",
        "{% set r = range(100000) %}{% for a in r %}{% for b in r %}{% break %}{% endfor %}{% endfor %}",
        kEqualityOfDeepTrees})
    EXPECT_TRUE(failsWith(render(source), "too much work")) << source;
  EXPECT_TRUE(failsWith(render("{{ range(10 ** 9) }}"), "a range has more"));
  EXPECT_TRUE(failsWith(render(std::string(2 << 20, 'a')), "larger than"));
}

TEST(Jinja, BoundsDepth) {
  for (const std::string &source :
       {"{{ " + repeated("(", 50'000) + " }}", "{{ 1" + repeated("+1", 50'000) + " }}",
        "{{ " + repeated("not ", 50'000) + " }}", repeated("{% if 1 %}", 50'000),
        std::string("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"),
        std::string("{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}"),
        std::string("{% set n = namespace(a=1) %}{% for i in range(999) %}{% set n.a = [n.a] %}{% endfor %}")})
    EXPECT_TRUE(failsWith(render(source), "levels")) << source.substr(0, 50);
  EXPECT_TRUE(failsWith(parseJson(repeated("[", 50'000)), "levels"));
}

} // namespace
} // namespace hlx::jinja
