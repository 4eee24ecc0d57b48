// Splits PTX into words, and reads its numbers and its declarations of variables.
#pragma once

#include <cstring>

#include "../fault.h"
#include "program.h"

class Reader {
 public:
  explicit Reader(Word text) : text_(text) {}

  // A name, a number or one mark of punctuation. It is empty at the end.
  Word next() {
    skip_blanks();
    size_t start = at_;
    while (at_ < text_.size() && is_in_word(text_[at_])) at_++;
    if (at_ == start && at_ < text_.size()) at_++;
    return text_.substr(start, at_ - start);
  }

  Word peek() const { return Reader(*this).next(); }

  // Moves past the next word if it is this one.
  bool take(Word word) {
    if (peek() != word) return false;
    next();
    return true;
  }

  bool is_at_number() const { return peek() == "-" || std::isdigit(peek()[0]); }

  // A floating-point number is written as its bits, after 0f or 0d.
  uint64_t number() {
    if (take("-")) return -number();
    std::string word(next());
    if (!std::isdigit(word[0])) fault("not a number: ", word);
    bool is_float = word.size() > 2 && std::strchr("fFdD", word[1]);
    return is_float ? std::stoull(word.substr(2), nullptr, 16) : std::stoull(word, nullptr, 0);
  }

  // Such as: .align 4 .b8 name[16]
  Variable variable() {
    Variable variable;
    size_t alignment = 0;
    while (peek().starts_with('.')) {
      Word word = next().substr(1);
      if (word == "align") alignment = number();
      if (type_called(word).kind) variable.type = type_called(word);
    }
    variable.name = next();
    variable.size = variable.type.bits / 8;
    variable.alignment = alignment ? alignment : variable.size;
    while (take("[")) {
      variable.size *= peek() == "]" ? 0 : number();
      take("]");
    }
    return variable;
  }

  // In round brackets, if there are any.
  std::vector<Variable> variables() {
    std::vector<Variable> all;
    if (!take("(")) return all;
    while (!take(")")) {
      all.push_back(variable());
      take(",");
    }
    return all;
  }

  // The text up to the } that closes the { which has just been read.
  Word block() {
    size_t start = at_;
    for (int depth = 1; depth; at_++) depth += (text_.at(at_) == '{') - (text_.at(at_) == '}');
    return text_.substr(start, at_ - 1 - start);
  }

 private:
  static bool is_in_word(char c) {
    return std::isalnum(c) || c == '_' || c == '$' || c == '%' || c == '.';
  }

  void skip_blanks() {
    while (true) {
      while (at_ < text_.size() && (std::isspace(text_[at_]) || !text_[at_])) at_++;
      if (text_.substr(at_, 2) != "//") return;
      at_ = std::min(text_.find('\n', at_), text_.size());
    }
  }

  Word text_;
  size_t at_ = 0;
};
