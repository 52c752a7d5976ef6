#include "graph/text_scanner.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.h"

namespace gw {
namespace {

constexpr std::array<std::string_view, 4> literal_words{"inf", "nan", "true", "false"};
constexpr std::array<std::string_view, 3> statement_words{"return", "require", "metadata"};

bool is_word_letter(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

bool is_literal(std::string_view word) {
  return (!word.empty() && word[0] >= '0' && word[0] <= '9') ||
         std::ranges::count(literal_words, word) > 0;
}

}  // namespace

std::string quoted_text(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\' || letter == '\n') quoted += '\\';
    quoted += letter == '\n' ? 'n' : letter;
  }
  return quoted + '"';
}

std::string name_text(std::string_view name) {
  const bool plain = !name.empty() && std::ranges::all_of(name, is_word_letter) &&
                     !is_literal(name) && std::ranges::count(statement_words, name) == 0;
  return plain ? std::string(name) : quoted_text(name);
}

bool Scanner::at_end() {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r"), rest_.size()));
  return rest_.empty() || rest_[0] == '#';
}

std::string_view Scanner::next_word() {
  if (at_end()) return {};
  return {rest_.begin(), std::ranges::find_if_not(rest_, is_word_letter)};
}

bool Scanner::at_literal() { return !at_end() && (rest_[0] == '-' || is_literal(next_word())); }

bool Scanner::at_operand() {
  if (at_literal() || rest_.starts_with('"')) return true;
  const size_t length = next_word().size();
  return length > 0 && !Scanner(rest_.substr(length)).accept("=");
}

bool Scanner::accept(std::string_view token) {
  if (at_end() || !rest_.starts_with(token)) return false;
  if (is_word_letter(token.back()) && next_word() != token) return false;
  rest_.remove_prefix(token.size());
  return true;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) unexpected(fmt::format("'{}'", token));
}

std::string Scanner::name() {
  if (!accept("\"")) {
    const std::string_view word = next_word();
    if (word.empty()) unexpected("a name");
    rest_.remove_prefix(word.size());
    return std::string(word);
  }
  std::string text;
  while (!rest_.empty() && rest_[0] != '"') {
    const bool escaped = rest_[0] == '\\' && rest_.size() > 1;
    if (escaped) rest_.remove_prefix(1);
    text += escaped && rest_[0] == 'n' ? '\n' : rest_[0];
    rest_.remove_prefix(1);
  }
  expect("\"");
  return text;
}

std::string Scanner::literal() {
  if (!at_literal()) unexpected("a number");
  if (accept("true")) return "1";
  if (accept("false")) return "0";
  const std::string_view text = rest_.substr(0, rest_.find_first_of(" \t\r,]#"));
  rest_.remove_prefix(text.size());
  return std::string(text);
}

int64_t Scanner::integer() {
  int64_t value = 0;
  if (at_end()) unexpected("an integer");
  const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
  if (error != std::errc()) unexpected("an integer");
  rest_ = {end, rest_.end()};
  return value;
}

Size Scanner::size() {
  Size sum = term();
  while (true) {
    if (accept("+")) {
      sum += term();
    } else if (accept("-")) {
      sum -= term();
    } else {
      return sum;
    }
  }
}

Size Scanner::term() {
  Size result = accept("-") ? -factor() : factor();
  while (accept("*")) result *= factor();
  return result;
}

Size Scanner::factor() {
  if (accept("(")) {
    Size inner = size();
    expect(")");
    return inner;
  }
  if (!at_end() && std::isdigit(static_cast<unsigned char>(rest_[0])) != 0) return integer();
  const std::string word = name();
  if (!accept("(")) return Size::symbol(word);
  const Size lhs = size();
  if (word == "derived" && accept(")")) return derived(lhs);
  expect(",");
  const Size rhs = size();
  expect(")");
  if (word == "floordiv") return floor_div(lhs, rhs);
  if (word == "min") return min(lhs, rhs);
  if (word == "max") return max(lhs, rhs);
  if (word == "broadcast") return broadcast_size(lhs, rhs);
  fail("expected floordiv, min, max or broadcast, but found '{}'", word);
}

Shape Scanner::shape() {
  Shape sizes;
  list([&] { sizes.push_back(size()); });
  return sizes;
}

std::vector<int64_t> Scanner::integers() {
  std::vector<int64_t> values;
  list([&] { values.push_back(integer()); });
  return values;
}

void Scanner::unexpected(std::string_view wanted) {
  if (at_end()) fail("expected {}, but the line ends", wanted);
  fail("expected {}, but found '{}'", wanted, rest_);
}

}  // namespace gw
