#include "compiler/backend/codegen/Index.h"

#include <algorithm>
#include <numeric>

namespace hlx {

struct Index::Atom {
  enum Kind { Variable, Lane, Quotient, Remainder };
  Kind kind;
  std::string text;
  /// The least value is zero.
  int64_t max;
  Index operand;
  int64_t divisor = 1;

  bool hasLane() const { return kind == Lane || operand.hasLane(); }
};

namespace {

std::string unsignedLiteral(int64_t value) { return std::to_string(value) + "u"; }

std::string parenthesized(const Index &index) {
  std::string text = index.text();
  return text.find(' ') == std::string::npos ? text : "(" + text + ")";
}

} // namespace

Index Index::of(Atom atom) {
  Index index;
  if (atom.max > 0)
    index.terms.push_back({std::make_shared<const Atom>(std::move(atom)), 1});
  return index;
}

Index Index::variable(std::string name, int64_t count) { return of({Atom::Variable, std::move(name), count - 1}); }

Index Index::lane() { return of({Atom::Lane, "lane", kLanes - 1}); }

Index Index::operator+(const Index &other) const {
  Index sum = *this;
  sum.constant += other.constant;
  for (const Term &term : other.terms) {
    auto place = std::ranges::find_if(sum.terms, [&](const Term &own) { return own.atom->text >= term.atom->text; });
    if (place == sum.terms.end() || place->atom->text != term.atom->text) {
      sum.terms.insert(place, term);
      continue;
    }
    place->factor += term.factor;
    if (place->factor == 0)
      sum.terms.erase(place);
  }
  return sum;
}

Index Index::operator*(int64_t factor) const {
  Index scaled(constant * factor);
  if (factor != 0)
    for (const Term &term : terms)
      scaled.terms.push_back({term.atom, term.factor * factor});
  return scaled;
}

std::pair<Index, Index> Index::split(int64_t divisor) const {
  Index quotient, rest(constant);
  for (const Term &term : terms) {
    if (term.factor % divisor == 0)
      quotient.terms.push_back({term.atom, term.factor / divisor});
    else
      rest.terms.push_back(term);
  }
  int64_t least = rest.min();
  quotient.constant = least >= 0 ? least / divisor : -((divisor - 1 - least) / divisor);
  rest.constant -= quotient.constant * divisor;
  return {quotient, rest};
}

std::optional<int64_t> Index::cleanFactor(int64_t divisor) const {
  std::optional<int64_t> best;
  for (const Term &term : terms) {
    int64_t factor = std::gcd(term.factor, divisor);
    if (factor > best.value_or(1) && factor < divisor && split(factor).second.max() < factor)
      best = factor;
  }
  return best;
}

const Index::Atom *Index::soleAtom() const {
  return constant == 0 && terms.size() == 1 && terms[0].factor == 1 ? terms[0].atom.get() : nullptr;
}

Index Index::operator/(int64_t divisor) const {
  auto [quotient, rest] = split(divisor);
  if (rest.max() < divisor)
    return quotient;
  if (std::optional<int64_t> factor = rest.cleanFactor(divisor))
    return quotient + rest.split(*factor).first / (divisor / *factor);
  if (const Atom *atom = rest.soleAtom(); atom && atom->kind == Atom::Quotient)
    return quotient + atom->operand / (atom->divisor * divisor);
  return quotient + of({Atom::Quotient, "(" + parenthesized(rest) + " / " + unsignedLiteral(divisor) + ")",
                        rest.max() / divisor, rest, divisor});
}

Index Index::operator%(int64_t divisor) const {
  Index rest = split(divisor).second;
  if (rest.max() < divisor)
    return rest;
  if (std::optional<int64_t> factor = rest.cleanFactor(divisor)) {
    auto [high, low] = rest.split(*factor);
    return high % (divisor / *factor) * *factor + low;
  }
  if (const Atom *atom = rest.soleAtom(); atom && atom->kind == Atom::Remainder && atom->divisor % divisor == 0)
    return atom->operand % divisor;
  return of({Atom::Remainder, "(" + parenthesized(rest) + " % " + unsignedLiteral(divisor) + ")", divisor - 1, rest,
             divisor});
}

int64_t Index::min() const {
  int64_t least = constant;
  for (const Term &term : terms)
    least += std::min<int64_t>(term.factor, 0) * term.atom->max;
  return least;
}

int64_t Index::max() const { return -(*this * -1).min(); }

bool Index::isMultipleOf(int64_t divisor) const {
  return constant % divisor == 0 &&
         std::ranges::all_of(terms, [&](const Term &term) { return term.factor % divisor == 0; });
}

bool Index::hasLane() const {
  return std::ranges::any_of(terms, [](const Term &term) { return term.atom->hasLane(); });
}

Index Index::atLane(int64_t lane) const {
  Index result(constant);
  for (const Term &term : terms) {
    const Atom &atom = *term.atom;
    Index value;
    if (!atom.hasLane())
      value.terms.push_back({term.atom, 1});
    else if (atom.kind == Atom::Lane)
      value = lane;
    else
      value = atom.kind == Atom::Quotient ? atom.operand.atLane(lane) / atom.divisor
                                          : atom.operand.atLane(lane) % atom.divisor;
    result = result + value * term.factor;
  }
  return result;
}

bool Index::isContiguous() const { return hasLane() && !(*this - lane()).hasLane(); }

bool Index::isLinear() const {
  return std::ranges::all_of(terms, [](const Term &term) { return term.atom->kind <= Atom::Lane; });
}

int64_t Index::strideOf(const std::string &name) const {
  auto term = std::ranges::find_if(terms, [&](const Term &own) { return own.atom->text == name; });
  return term == terms.end() ? 0 : term->factor;
}

std::string Index::text() const {
  // Unsigned arithmetic wraps, so the order of additions and subtractions does not matter.
  std::string text;
  auto append = [&](int64_t factor, const std::string &part) {
    text += factor < 0 ? (text.empty() ? "0u - " : " - ") : (text.empty() ? "" : " + ");
    text += part;
  };
  for (const Term &term : terms)
    append(term.factor,
           term.atom->text + (std::abs(term.factor) == 1 ? "" : " * " + unsignedLiteral(std::abs(term.factor))));
  if (constant != 0 || terms.empty())
    append(constant, unsignedLiteral(std::abs(constant)));
  return text;
}

} // namespace hlx
