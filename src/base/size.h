// Symbolic integers in a canonical form, for tensor sizes and for the indices into them.
#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace gw {

// A polynomial with integer coefficients over atoms. Symbols stand for integers >= 0.
// `==` compares canonical forms: true proves equality, false proves nothing.
// Arithmetic that overflows 64 bits, or makes a formula past the limits, throws Error.
class Size {
 public:
  struct Atom;
  using Factor = std::shared_ptr<const Atom>;
  struct Term {
    int64_t coefficient;
    std::vector<Factor> factors;  // Sorted, and never empty.
  };

  Size() = default;
  template <std::integral Integer>
  Size(Integer value) : offset_(static_cast<int64_t>(value)) {}
  static Size symbol(std::string name);
  static Size from_terms(std::vector<Term> terms, int64_t offset = 0);

  // The size is offset() plus the sum of terms().
  int64_t offset() const { return offset_; }
  std::span<const Term> terms() const;

  bool is_constant() const { return !terms_; }
  // The value of a size that is known to be constant.
  int64_t constant() const;
  // The atom that this size consists of, or null.
  const Atom* as_atom() const;
  // The name of the symbol that this size consists of, or null.
  const std::string* as_symbol() const;

  Size& operator+=(const Size& other);
  Size& operator-=(const Size& other);
  Size& operator*=(const Size& other);

 private:
  int64_t offset_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;
};

// What a derived size stands for.
struct Derivation {
  ~Derivation();

  Size formula;
  std::vector<Size::Factor> symbols;  // All that it follows from, through other derived sizes too.
  double typical = 0;
};

struct Size::Atom {
  // Broadcast is the size that two sizes broadcast to: rhs if lhs is 1, and otherwise lhs.
  enum class Kind : uint8_t { Symbol, FloorDiv, Min, Max, Broadcast, Derived };
  Kind kind;
  std::string name;
  Size lhs;
  Size rhs;
  // Of the formula as a tree, which is how it is walked.
  int64_t parts = 1;
  int nesting = 1;
  std::shared_ptr<const Derivation> derivation;

  // A symbol or a derived size, which has a name and no operands.
  bool is_leaf() const { return kind == Kind::Symbol || kind == Kind::Derived; }
};

Size operator+(const Size& lhs, const Size& rhs);
Size operator-(const Size& lhs, const Size& rhs);
Size operator*(const Size& lhs, const Size& rhs);
Size operator-(const Size& size);
bool operator==(const Size& lhs, const Size& rhs);

// An arbitrary total order of forms, for sorted containers. It is not the order of the values.
std::strong_ordering compare_forms(const Size& lhs, const Size& rhs);
std::strong_ordering compare_forms(const Size::Atom& lhs, const Size::Atom& rhs);
struct FormOrder {
  bool operator()(const Size& lhs, const Size& rhs) const { return compare_forms(lhs, rhs) < 0; }
};
size_t hash_of(const Size& size);

// Division by a symbolic size that turns out to be 0 gives an unspecified value, not a fault:
// it happens only in tensors that are empty.
Size floor_div(const Size& dividend, const Size& divisor);
Size ceil_div(const Size& dividend, const Size& divisor);
Size floor_mod(const Size& dividend, const Size& divisor);
Size round_up(const Size& size, const Size& multiple);
Size min(const Size& lhs, const Size& rhs);
Size max(const Size& lhs, const Size& rhs);
Size broadcast_size(const Size& lhs, const Size& rhs);
// The operation that `kind` names, which must not be a leaf's.
Size combine(Size::Atom::Kind kind, const Size& lhs, const Size& rhs);

// How many atoms a formula has when it is written out. A derived size is one.
int64_t parts_of(const Size& size);
// One atom that stands for a formula that is never negative. The algebra treats it as a symbol, so
// formulas that build on it stay small. Equal formulas give equal atoms.
Size derived(const Size& formula);
// A formula that is never negative as it is, or a derived size once it has more than a few parts.
Size kept_small(const Size& formula);
// The derived sizes in `sizes` and behind them, each after those that it uses. The search doesn't
// go into those that `is_settled`.
std::vector<Size::Factor> derived_in(
    std::span<const Size> sizes, const std::function<bool(const std::string&)>& is_settled = {});
// The value if every symbol had a usual size.
double typical_value(const Size& size);

// Polynomial division: dividend == quotient * divisor + remainder.
struct Division {
  Size quotient;
  Size remainder;
};
Division divide(const Size& dividend, const Size& divisor);
std::optional<Size> exact_div(const Size& dividend, const Size& divisor);

// A proof has a budget, so false means only that none was found.
bool provably_nonnegative(const Size& size);
inline bool provably_at_most(const Size& lhs, const Size& rhs) {
  return provably_nonnegative(rhs - lhs);
}

// Values for symbols.
using Bindings = std::map<std::string, int64_t, std::less<>>;
// Whether every symbol has a value.
bool is_known(const Size& size, const Bindings& bindings);
// Throws Error if a symbol has no value.
int64_t evaluate(const Size& size, const Bindings& bindings);
// Adds the values of the derived sizes that are missing, which saves `evaluate` working them out.
void bind_derived(std::span<const Size> sizes, Bindings& bindings);

// Replaces each symbol for which `replacement` gives something. It remembers the derived sizes
// that it has been through, so one object should serve all sizes of a graph.
class Substitution {
 public:
  using Replacement = std::function<std::optional<Size>(const std::string&)>;
  explicit Substitution(Replacement replacement) : replacement_(std::move(replacement)) {}
  // The map must outlive this.
  explicit Substitution(const std::map<std::string, Size>& replacements);
  Size operator()(const Size& size);

 private:
  // These give nothing where nothing changes.
  std::optional<Size> changed(const Size& size);
  std::optional<Size> changed(const Size::Factor& factor);

  Replacement replacement_;
  std::map<std::string, std::optional<Size>> derived_;
};
Size substitute(const Size& size, const Substitution::Replacement& replacement);
Size substitute(const Size& size, const std::map<std::string, Size>& replacements);
// Calls `visit` on every atom, inner ones first. A derived size's inner atoms are its symbols.
void for_each_atom(const Size& size, const std::function<void(const Size::Atom&)>& visit);
void collect_symbols(const Size& size, std::set<std::string>& symbols);
bool mentions(const Size& size, const std::string& symbol);

// Such as `2*n + floordiv(s, 4) - 1`. Names that aren't identifiers stand in double quotes.
std::string to_string(const Size& size);

using Shape = std::vector<Size>;
Size product(std::span<const Size> sizes);
Shape row_major_strides(const Shape& shape);
bool is_static(const Shape& shape);
Shape to_shape(std::span<const int64_t> dims);
// The dims of a shape that is known to be static.
std::vector<int64_t> static_dims(const Shape& shape);
std::vector<int64_t> evaluate(const Shape& shape, const Bindings& bindings);
// Such as `[n, 3, 224]`.
std::string to_string(const Shape& shape);

// A fact about sizes that the compiled code relies on, checked when the inputs are known.
struct Requirement {
  // BroadcastsTo: lhs is 1 or equals rhs.
  enum class Kind : uint8_t { Equal, AtMost, BroadcastsTo };
  Kind kind;
  Size lhs;
  Size rhs;
  std::string context;  // The source node that needs it.
  // Set where the compiler chose this, and the model doesn't need it. It names the choice, and the
  // context says in words what was assumed.
  std::string assumption;
};
// Throws a SizeError that names the context, the sizes and the values of their symbols.
void check(const Requirement& requirement, const Bindings& bindings);

}  // namespace gw
