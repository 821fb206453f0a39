// A parsed template.
#pragma once

#include "runtime/text/jinja/Lexer.h"
#include "runtime/text/jinja/Value.h"

#include <optional>

namespace hlx::jinja {

struct Expression {
  enum Kind {
    Constant,
    Variable,    // name
    List,        // operands...
    Tuple,       // operands...
    Dict,        // key, value, ...
    Attribute,   // operands[0].name
    Item,        // operands[0][operands[1]]
    Slice,       // operands[0][start:stop:step]
    Call,        // operands[0](arguments...)
    Filter,      // operands[0] | name(arguments...)
    Test,        // operands[0] is name(arguments...)
    Keyword,     // name=operands[0], as an argument
    Spread,      // *operands[0] or **operands[0], as an argument; `name` has the stars
    Not,         // not operands[0]
    And,         // operands[0] and operands[1]
    Or,          // operands[0] or operands[1]
    Arithmetic,  // operands[0] name operands[1]
    Comparison,  // operands[0] name operands[1]
    Conditional, // operands[1] if operands[0] else operands[2]
    Captured,    // What the body of a `filter` or `set` block has written
  };

  Kind kind = Constant;
  std::string name;
  std::vector<Expression> operands;
  Value constant;
  /// Of the tree, which is bounded so that no recursion over it overflows the stack.
  int height = 0;
};

struct Statement;
using Block = std::vector<Statement>;

struct Parameter {
  std::string name;
  /// An undefined constant if there is no default.
  Expression fallback;
};

struct Statement {
  enum Kind {
    Print,  // value; after `body`, if it is a `filter` block
    If,     // `body` holds a Branch for each `if`, `elif` and `else`
    Branch, // value, body
    For,    // target in value if condition: body, otherwise
    Set,    // target = value; after `body`, if it is a block
    Macro,  // target(parameters): body
    Call,   // value, whose `caller` is (parameters): body
    Scoped, // body, which for `with` has `parameters` as its variables
    Break,
    Continue,
  };

  Kind kind = Print;
  int line = 0;
  Expression target, value;
  std::optional<Expression> condition;
  std::vector<Parameter> parameters;
  Block body, otherwise;
  /// Whether `body` is rendered first, for Expression::Captured.
  bool captures = false;
  bool isRecursive = false;
};

Block parseTemplate(std::string_view source);

Expression parseExpression(TokenStream &tokens);
/// Expressions with commas between them are a tuple. Unless `withConditional`, an `if` ends it.
Expression parseTuple(TokenStream &tokens, bool withConditional = true);
/// What can be assigned to: a name, an attribute of a namespace, or a tuple of those.
Expression parseTarget(TokenStream &tokens);
/// A filter's name and arguments, after the bar.
Expression parseFilter(TokenStream &tokens, Expression input);

} // namespace hlx::jinja
