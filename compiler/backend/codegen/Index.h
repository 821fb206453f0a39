#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace hlx {

/// The elements of a vector.
inline constexpr int64_t kLanes = 4;

/// A non-negative integer expression: a constant plus multiples of variables, quotients and remainders. It knows the
/// range of each term, so most divisions that views bring cancel before they are printed.
///
/// One variable is special: `lane`, which stands for the four neighbours that a thread handles at once.
class Index {
public:
  Index(int64_t constant = 0) : constant(constant) {}
  /// A GLSL `uint` whose value is below `count`.
  static Index variable(std::string name, int64_t count);
  static Index lane();
  /// `4 * name + lane`
  static Index vector(std::string name, int64_t count) { return variable(std::move(name), count) * kLanes + lane(); }

  Index operator+(const Index &other) const;
  Index operator-(const Index &other) const { return *this + other * -1; }
  Index operator*(int64_t factor) const;
  Index operator/(int64_t divisor) const;
  Index operator%(int64_t divisor) const;
  bool operator==(const Index &other) const { return text() == other.text(); }

  int64_t min() const;
  int64_t max() const;
  int64_t offset() const { return constant; }
  bool isMultipleOf(int64_t divisor) const;

  bool hasLane() const;
  Index atLane(int64_t lane) const;
  /// Whether the lanes are neighbours: `atLane(0) + lane`.
  bool isContiguous() const;

  /// Whether there are no quotients or remainders.
  bool isLinear() const;
  /// The factor of a variable in a linear expression.
  int64_t strideOf(const std::string &name) const;

  /// Each view that does not cancel repeats the index under it, so a chain of them doubles the text again and again.
  /// Whoever follows such a chain stops at an index this long, or gives it a name.
  bool isLong() const { return text().size() > 1000; }

  /// As a GLSL expression. Equal expressions give equal text.
  std::string text() const;

private:
  struct Atom;
  struct Term {
    std::shared_ptr<const Atom> atom;
    int64_t factor;
  };

  static Index of(Atom atom);
  /// `quotient` and `rest` with `*this == quotient * divisor + rest`, and `rest` never negative.
  std::pair<Index, Index> split(int64_t divisor) const;
  /// A proper factor of `divisor` that leaves a rest below itself, if there is one.
  std::optional<int64_t> cleanFactor(int64_t divisor) const;
  const Atom *soleAtom() const;

  /// Sorted by the atoms' text.
  std::vector<Term> terms;
  int64_t constant;
};

} // namespace hlx
