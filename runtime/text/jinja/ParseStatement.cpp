#include "runtime/support/Text.h"
#include "runtime/text/jinja/Sandbox.h"
#include "runtime/text/jinja/Syntax.h"

#include <algorithm>

namespace hlx::jinja {
namespace {

class StatementParser {
public:
  explicit StatementParser(TokenStream &tokens) : tokens(tokens) {}

  /// Reads up to a statement that starts with one of `ends`, whose name is then next. With none, reads to the end.
  Block block(std::initializer_list<std::string_view> ends) {
    const Nesting nesting;
    Block statements;
    while (tokens.peek().kind != Token::End) {
      Statement next{.line = tokens.peek().line};
      if (tokens.peek().kind == Token::Data) {
        next.value.constant = tokens.take().text;
      } else if (tokens.skips("{{")) {
        next.value = parseTuple(tokens);
        tokens.expect("}}");
      } else {
        tokens.expect("{%");
        if (std::ranges::any_of(ends, [&](std::string_view end) { return tokens.sees(end); }))
          return statements;
        readStatement(next);
        tokens.expect("%}");
      }
      statements.push_back(std::move(next));
    }
    if (ends.size() > 0)
      tokens.failExpecting(inQuotes(*ends.begin()));
    return statements;
  }

private:
  /// Closes the opening tag, and reads on as block() does.
  Block body(std::initializer_list<std::string_view> ends) {
    tokens.skips(":");
    tokens.expect("%}");
    return block(ends);
  }

  /// A body that loop controls cannot leave, with the name of its end.
  Block closedBody(std::string_view end) {
    const bool wasInLoop = std::exchange(isInLoop, false);
    Block statements = body({end});
    isInLoop = wasInLoop;
    tokens.take();
    return statements;
  }

  void readStatement(Statement &statement) {
    const std::string &name = tokens.expectName();
    if (name == "if")
      readIf(statement);
    else if (name == "for")
      readFor(statement);
    else if (name == "set")
      readSet(statement);
    else if (name == "macro" || name == "call")
      readMacroOrCall(statement, name == "macro");
    else if (name == "filter")
      readCapture(statement, parseFilter(tokens, {Expression::Captured}), "endfilter");
    else if (name == "with" || name == "generation") // `generation` marks text for `transformers`, and adds none.
      readScoped(statement, "end" + name);
    else if ((name == "break" || name == "continue") && isInLoop)
      statement.kind = name == "break" ? Statement::Break : Statement::Continue;
    else
      fail("the statement ", inQuotes(name), " is not supported here");
  }

  void readIf(Statement &statement) {
    statement.kind = Statement::If;
    for (std::string word = "if"; word != "endif"; word = tokens.take().text) {
      Statement branch{.kind = Statement::Branch, .line = tokens.peek().line};
      branch.value = word == "else" ? Expression{.constant = true} : parseTuple(tokens);
      branch.body = word == "else" ? body({"endif"}) : body({"endif", "elif", "else"});
      statement.body.push_back(std::move(branch));
    }
  }

  void readFor(Statement &statement) {
    statement.kind = Statement::For;
    statement.target = parseTarget(tokens);
    tokens.expect("in");
    statement.value = parseTuple(tokens, false);
    if (tokens.skips("if"))
      statement.condition = parseExpression(tokens);
    statement.isRecursive = tokens.skips("recursive");
    const bool wasInLoop = std::exchange(isInLoop, true);
    statement.body = body({"endfor", "else"});
    isInLoop = wasInLoop;
    if (tokens.skips("else"))
      statement.otherwise = body({"endfor"});
    tokens.take();
  }

  void readSet(Statement &statement) {
    statement.kind = Statement::Set;
    statement.target = parseTarget(tokens);
    if (tokens.skips("="))
      statement.value = parseTuple(tokens);
    else
      readCapture(statement, {Expression::Captured}, "endset");
  }

  void readCapture(Statement &statement, Expression value, std::string_view end) {
    while (tokens.skips("|"))
      value = parseFilter(tokens, std::move(value));
    statement.value = std::move(value);
    statement.captures = true;
    statement.body = closedBody(end);
  }

  void readParameters(Statement &statement, std::string_view closing) {
    while (!tokens.sees(closing)) {
      Parameter &parameter = statement.parameters.emplace_back(Parameter{tokens.expectName()});
      if (tokens.skips("="))
        parameter.fallback = parseExpression(tokens);
      if (!tokens.sees(closing))
        tokens.expect(",");
    }
  }

  void readMacroOrCall(Statement &statement, bool isMacro) {
    statement.kind = isMacro ? Statement::Macro : Statement::Call;
    if (isMacro)
      statement.target = {Expression::Variable, tokens.expectName()};
    if (tokens.skips("(")) {
      readParameters(statement, ")");
      tokens.take();
    }
    if (!isMacro) {
      statement.value = parseExpression(tokens);
      if (statement.value.kind != Expression::Call)
        fail("'call' needs the call of a macro");
    }
    statement.body = closedBody(isMacro ? "endmacro" : "endcall");
  }

  void readScoped(Statement &statement, std::string_view end) {
    statement.kind = Statement::Scoped;
    readParameters(statement, "%}");
    statement.body = body({end});
    tokens.take();
  }

  TokenStream &tokens;
  bool isInLoop = false;
};

} // namespace

Block parseTemplate(std::string_view source) {
  TokenStream tokens(splitIntoTokens(source));
  try {
    return StatementParser(tokens).block({});
  } catch (const Error &error) {
    throw Error(error.what(), tokens.peek().line);
  }
}

} // namespace hlx::jinja
