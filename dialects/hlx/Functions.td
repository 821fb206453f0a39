// The functions of `hlx.unary` and `hlx.binary`. A row gives a function its enum case, its verifier, its float64
// definition and its line in the manual. Its gradient is in compiler/training/autodiff/ElementwiseRules.cpp, and its
// GLSL is the function `hlx_NAME` of compiler/backend/codegen/skeletons/math.glsl.
#ifndef HLX_FUNCTIONS
#define HLX_FUNCTIONS

include "dialects/hlx/Enums.td"

// `floats` and `integers` are C++ expressions in `x` and `y`, as doubles and as 64-bit integers. An empty one means
// that the function does not take that type. Functions.h explains the properties.
class Function<string symbolName, string keyword, string floats, string integers = "", list<string> properties = []> {
  string symbol = symbolName;
  string name = keyword;
  string floatFormula = floats;
  string integerFormula = integers;
  list<string> facts = properties;
}

class Activation<string symbolName, string keyword, string formula>
    : Function<symbolName, keyword, formula, "", ["IsActivation", "StaysInRange"]>;

class Step<string symbolName, string keyword, string floats, string integers = "">
    : Function<symbolName, keyword, floats, integers, ["IsPiecewiseConstant"]>;

defvar unaryFunctions = [
  Function<"Neg", "neg", "-x", "-x", ["StaysInRange"]>,
  Function<"Abs", "abs", "abs(x)", "abs(x)">,
  Step<"Sign", "sign", "x > 0 ? 1 : x < 0 ? -1 : x", "x > 0 ? 1 : x < 0 ? -1 : 0">,
  Function<"Not", "not", "", "x == 0", ["TakesBooleans"]>,
  Step<"Floor", "floor", "floor(x)">,
  Step<"Ceil", "ceil", "ceil(x)">,
  Step<"Round", "round", "nearbyint(x)">,
  Function<"RoundF16", "round_f16", "nearestF16(x)">,
  Function<"RoundBf16", "round_bf16", "nearestBf16(x)">,
  Function<"Exp", "exp", "exp(x)">,
  Function<"Expm1", "expm1", "expm1(x)">,
  Function<"Log", "log", "log(x)">,
  Function<"Log1p", "log1p", "log1p(x)">,
  Function<"Sqrt", "sqrt", "sqrt(x)">,
  Function<"Rsqrt", "rsqrt", "1 / sqrt(x)">,
  Function<"Sin", "sin", "sin(x)">,
  Function<"Cos", "cos", "cos(x)">,
  Function<"Tan", "tan", "tan(x)">,
  Function<"Asin", "asin", "asin(x)">,
  Function<"Acos", "acos", "acos(x)">,
  Function<"Atan", "atan", "atan(x)">,
  Function<"Sinh", "sinh", "sinh(x)">,
  Function<"Cosh", "cosh", "cosh(x)">,
  Function<"Tanh", "tanh", "tanh(x)", "", ["StaysInRange"]>,
  Function<"Asinh", "asinh", "asinh(x)">,
  Function<"Acosh", "acosh", "acosh(x)">,
  Function<"Atanh", "atanh", "atanh(x)">,
  Function<"Erf", "erf", "erf(x)">,
  Function<"Sigmoid", "sigmoid", "sigmoid(x)", "", ["StaysInRange"]>,
  Function<"Softplus", "softplus", "(x > 0 ? x : 0) + log1p(exp(-abs(x)))">,
  Activation<"Gelu", "gelu", "x * normalCdf(x)">,
  Activation<"GeluTanh", "gelu_tanh", "x * tanhCdf(x)">,
  Activation<"Silu", "silu", "x * sigmoid(x)">,
  Activation<"GeluSlope", "gelu_slope", "normalCdf(x) + x * normalDensity(x)">,
  Activation<"GeluTanhSlope", "gelu_tanh_slope", "tanhCdf(x) + x * tanhDensity(x)">,
  Activation<"SiluSlope", "silu_slope", "sigmoid(x) * (1 + x * (1 - sigmoid(x)))">,
];

defvar binaryFunctions = [
  Function<"Add", "add", "x + y", "x + y", ["IsCommutative"]>,
  Function<"Sub", "sub", "x - y", "x - y">,
  Function<"Mul", "mul", "x * y", "x * y", ["IsCommutative"]>,
  Function<"Div", "div", "x / y", "y == 0 ? 0 : x / y">,
  Function<"Rem", "rem", "fmod(x, y)", "y == 0 ? 0 : x % y">,
  Function<"Pow", "pow", "pow(x, y)">,
  Function<"Min", "min", "isnan(x) || x < y ? x : y", "min(x, y)", ["IsCommutative", "IsIdempotent"]>,
  Function<"Max", "max", "isnan(x) || x > y ? x : y", "max(x, y)", ["IsCommutative", "IsIdempotent"]>,
  Function<"And", "and", "", "x & y", ["TakesBooleans", "IsCommutative", "IsIdempotent"]>,
  Function<"Or", "or", "", "x | y", ["TakesBooleans", "IsCommutative", "IsIdempotent"]>,
  Function<"Xor", "xor", "", "x ^ y", ["TakesBooleans", "IsCommutative"]>,
];

// What the ops' definitions make of a table.
class FunctionTable<list<Function> functions> {
  list<list<string>> cases = !foreach(f, functions, [f.symbol, f.name]);

  string manual = "    | Function | Of floats | Of integers |\n    |---|---|---|\n" #
      !interleave(!foreach(f, functions,
          "    | `" # f.name # "` |" #
          !if(!empty(f.floatFormula), "", " `" # !subst("|", "\\|", f.floatFormula) # "`") # " |" #
          !if(!empty(f.integerFormula), "", " `" # !subst("|", "\\|", f.integerFormula) # "`") # " |"), "\n") # "\n";

  // The body of a function from `kind` to its ElementwiseFunction.
  string lookup = "using namespace formulas;\nusing enum FunctionProperty;\n" #
      "static constexpr ElementwiseFunction kFunctions[] = {\n" #
      !interleave(!foreach(f, functions,
          "{" # !if(!empty(f.floatFormula), "nullptr",
                    "[](double x, [[maybe_unused]] double y) -> double { return " # f.floatFormula # "; }") #
          ", " # !if(!empty(f.integerFormula), "nullptr",
                     "[](int64_t x, [[maybe_unused]] int64_t y) -> int64_t { return " # f.integerFormula # "; }") #
          ", " # !interleave(!listconcat(["0U"], !foreach(p, f.facts, "unsigned(" # p # ")")), " | ") # "}"), ",\n") #
      "};\nreturn kFunctions[size_t(kind)];\n";
}

def UnaryTable : FunctionTable<unaryFunctions>;
def BinaryTable : FunctionTable<binaryFunctions>;

def Hlx_UnaryKind : Hlx_Enum<"UnaryKind", "function of one element", UnaryTable.cases>;
def Hlx_BinaryKind : Hlx_Enum<"BinaryKind", "function of two elements", BinaryTable.cases>;

#endif
