// One function for each level of precedence, from the loosest to the tightest.
#include "runtime/text/jinja/Sandbox.h"
#include "runtime/text/jinja/Syntax.h"

#include <algorithm>
#include <charconv>

namespace hlx::jinja {
namespace {

constexpr int kMaxHeight = 300;

void addOperand(Expression &parent, Expression operand) {
  parent.height = std::max(parent.height, operand.height + 1);
  if (parent.height > kMaxHeight)
    fail("an expression has more than ", kMaxHeight, " levels");
  parent.operands.push_back(std::move(operand));
}

template <typename... Operands>
Expression node(Expression::Kind kind, std::string name, Operands... operands) {
  spendSteps(2);
  Expression result{kind, std::move(name)};
  (addOperand(result, std::move(operands)), ...);
  return result;
}

Expression constant(Value value) { return {.constant = std::move(value)}; }

Expression copyOf(const Expression &expression) {
  Expression copy = node(expression.kind, expression.name);
  spendBytes(copy.name.size());
  copy.constant = expression.constant;
  for (const Expression &operand : expression.operands)
    addOperand(copy, copyOf(operand));
  return copy;
}

Value numberOf(std::string digits) {
  std::erase(digits, '_');
  auto parse = [&](auto number) {
    if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc())
      fail("the number ", digits.substr(0, 40), " is out of range");
    return Value(number);
  };
  return digits.find_first_of(".eE") == digits.npos ? parse(int64_t{}) : parse(double{});
}

class ExpressionParser {
public:
  explicit ExpressionParser(TokenStream &tokens) : tokens(tokens) {}

  Expression conditional() {
    const Nesting nesting;
    Expression result = disjunction();
    while (tokens.skips("if")) {
      Expression condition = disjunction();
      Expression otherwise = tokens.skips("else") ? conditional() : Expression();
      result = node(Expression::Conditional, "", std::move(condition), std::move(result), std::move(otherwise));
    }
    return result;
  }

  Expression disjunction() { return chain(Expression::Or, {"or"}, &ExpressionParser::conjunction); }

  using Level = Expression (ExpressionParser::*)();

  Expression tuple(Level element) {
    Expression first = (this->*element)();
    if (!tokens.sees(","))
      return first;
    Expression result = node(Expression::Tuple, "", std::move(first));
    while (tokens.skips(",") && !seesAny({")", "}}", "%}", "in"}))
      addOperand(result, (this->*element)());
    return result;
  }

  Expression target() {
    const Nesting nesting;
    if (tokens.skips("(")) {
      Expression result = tuple(&ExpressionParser::target);
      tokens.expect(")");
      return result;
    }
    Expression variable = node(Expression::Variable, tokens.expectName());
    if (tokens.skips("."))
      return node(Expression::Attribute, tokens.expectName(), std::move(variable));
    return variable;
  }

  Expression filter(Expression input) {
    Expression result = node(Expression::Filter, tokens.expectName(), std::move(input));
    if (tokens.skips("("))
      addArguments(result);
    return result;
  }

private:
  using Words = std::initializer_list<std::string_view>;

  bool seesAny(Words words) const {
    return std::ranges::any_of(words, [&](std::string_view word) { return tokens.sees(word); });
  }

  /// Operators that group from the left.
  Expression chain(Expression::Kind kind, Words symbols, Level operand) {
    Expression result = (this->*operand)();
    while (seesAny(symbols)) {
      std::string symbol = tokens.take().text;
      Expression right = (this->*operand)();
      result = node(kind, std::move(symbol), std::move(result), std::move(right));
    }
    return result;
  }

  Expression conjunction() { return chain(Expression::And, {"and"}, &ExpressionParser::negation); }

  Expression negation() {
    const Nesting nesting;
    return tokens.skips("not") ? node(Expression::Not, "", negation()) : comparison();
  }

  /// Empty if no comparison is next.
  std::string takeComparison() {
    if (tokens.sees("in", 1) && tokens.skips("not"))
      return "not " + tokens.take().text;
    return seesAny({"==", "!=", "<", "<=", ">", ">=", "in"}) ? tokens.take().text : "";
  }

  /// `a < b < c` is `a < b and b < c`.
  Expression comparison() {
    Expression left = sum();
    std::string symbol = takeComparison();
    if (symbol.empty())
      return left;
    Expression right = sum();
    Expression result = node(Expression::Comparison, symbol, std::move(left), copyOf(right));
    while (!(symbol = takeComparison()).empty()) {
      left = std::exchange(right, sum());
      result = node(Expression::And, "", std::move(result),
                    node(Expression::Comparison, symbol, std::move(left), copyOf(right)));
    }
    return result;
  }

  Expression sum() { return chain(Expression::Arithmetic, {"+", "-"}, &ExpressionParser::concatenation); }
  Expression concatenation() { return chain(Expression::Arithmetic, {"~"}, &ExpressionParser::product); }
  Expression product() { return chain(Expression::Arithmetic, {"*", "/", "//", "%"}, &ExpressionParser::power); }
  Expression power() { return chain(Expression::Arithmetic, {"**"}, &ExpressionParser::filtered); }

  Expression filtered() {
    for (Expression result = signedValue();;) {
      if (tokens.skips("|"))
        result = filter(std::move(result));
      else if (tokens.skips("is"))
        result = test(std::move(result));
      else
        return result;
    }
  }

  Expression test(Expression input) {
    const bool isNegated = tokens.skips("not");
    Expression result = node(Expression::Test, tokens.expectName(), std::move(input));
    // One argument needs no parentheses, as in `n is divisibleby 3`.
    const bool startsValue =
        (tokens.peek().kind != Token::Symbol || seesAny({"[", "{"})) && !seesAny({"else", "or", "and", "if"});
    if (tokens.skips("("))
      addArguments(result);
    else if (startsValue)
      addOperand(result, postfix());
    return isNegated ? node(Expression::Not, "", std::move(result)) : std::move(result);
  }

  Expression signedValue() {
    const Nesting nesting;
    if (!seesAny({"-", "+"}))
      return postfix();
    const int64_t sign = tokens.take().text == "-" ? -1 : 1;
    return node(Expression::Arithmetic, "*", constant(sign), signedValue());
  }

  Expression postfix() {
    for (Expression result = primary();;) {
      if (tokens.skips("(")) {
        result = node(Expression::Call, "", std::move(result));
        addArguments(result);
      } else if (tokens.skips("[")) {
        result = subscript(std::move(result));
      } else if (!tokens.skips(".")) {
        return result;
      } else if (tokens.peek().kind == Token::Number) {
        result = node(Expression::Item, "", std::move(result), primary());
      } else {
        result = node(Expression::Attribute, tokens.expectName(), std::move(result));
      }
    }
  }

  Expression subscript(Expression container) {
    auto bound = [&] { return seesAny({":", "]"}) ? Expression() : conditional(); };
    Expression result =
        node(Expression::Item, "", std::move(container), tokens.sees(":") ? Expression() : conditional());
    if (tokens.skips(":")) {
      result.kind = Expression::Slice;
      addOperand(result, bound());
      addOperand(result, tokens.skips(":") ? bound() : Expression());
    }
    tokens.expect("]");
    return result;
  }

  /// Calls `parseOne` for each of a list's elements, up to and with `closing`.
  template <typename ParseOne>
  void elements(std::string_view closing, ParseOne parseOne) {
    while (!tokens.skips(closing)) {
      parseOne();
      if (!tokens.sees(closing))
        tokens.expect(",");
    }
  }

  void addArguments(Expression &call) {
    elements(")", [&] {
      const bool isKeyword = tokens.sees("=", 1);
      if (!isKeyword && !seesAny({"*", "**"}))
        return addOperand(call, conditional());
      const std::string name = isKeyword ? tokens.expectName() : tokens.take().text;
      tokens.skips("=");
      addOperand(call, node(isKeyword ? Expression::Keyword : Expression::Spread, name, conditional()));
    });
  }

  Expression primary() {
    if (tokens.peek().kind == Token::Number)
      return constant(numberOf(tokens.take().text));
    if (tokens.peek().kind == Token::String) {
      std::string text;
      while (tokens.peek().kind == Token::String)
        text += tokens.take().text;
      return constant(std::move(text));
    }
    if (tokens.peek().kind != Token::Name)
      return bracketed();
    const std::string &name = tokens.take().text;
    if (name == "true" || name == "True" || name == "false" || name == "False")
      return constant(name.ends_with("rue"));
    return name == "none" || name == "None" ? constant(nullptr) : node(Expression::Variable, name);
  }

  Expression bracketed() {
    Expression result;
    if (tokens.skips("(")) {
      result = tokens.sees(")") ? node(Expression::Tuple, "") : tuple(&ExpressionParser::conditional);
      tokens.expect(")");
    } else if (tokens.skips("[")) {
      result.kind = Expression::List;
      elements("]", [&] { addOperand(result, conditional()); });
    } else if (tokens.skips("{")) {
      result.kind = Expression::Dict;
      elements("}", [&] {
        addOperand(result, conditional());
        tokens.expect(":");
        addOperand(result, conditional());
      });
    } else {
      tokens.failExpecting("a value");
    }
    return result;
  }

  TokenStream &tokens;
};

} // namespace

Expression parseExpression(TokenStream &tokens) { return ExpressionParser(tokens).conditional(); }

Expression parseTuple(TokenStream &tokens, bool withConditional) {
  return ExpressionParser(tokens).tuple(withConditional ? &ExpressionParser::conditional
                                                        : &ExpressionParser::disjunction);
}

Expression parseTarget(TokenStream &tokens) { return ExpressionParser(tokens).tuple(&ExpressionParser::target); }

Expression parseFilter(TokenStream &tokens, Expression input) {
  return ExpressionParser(tokens).filter(std::move(input));
}

} // namespace hlx::jinja
