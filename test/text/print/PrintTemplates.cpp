// For test/peers/jinja_check.py. Reads lines of JSON: an object of variables, and then a template on each. Writes a
// line for each template: its text as a string, or a list with the error.
#include "runtime/support/Text.h"
#include "runtime/text/jinja/Template.h"

#include <iostream>

int main() {
  using namespace hlx;
  jinja::Variables variables;
  for (std::string line; std::getline(std::cin, line);) {
    const Result<jinja::Value> value = jinja::parseJson(line);
    if (!value.ok())
      return 1;
    if (value->is(jinja::Value::Dict)) {
      for (const auto &[name, variable] : value->entries())
        variables.emplace_back(name.view(), variable);
      continue;
    }
    const Result<jinja::Template> parsed = jinja::Template::parse(value->view());
    const Result<jinja::Text> text = parsed.ok() ? parsed->render(variables) : parsed.status();
    std::cout << (text.ok() ? jsonString(text->view()) : "[" + jsonString(text.status().message()) + "]") << '\n';
  }
  return 0;
}
