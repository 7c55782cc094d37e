// Named settings of a layer, loss, optimizer and the like: the engine's view of an R list.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/error.h"
#include "core/shape.h"

namespace minnow {

// Settings can come from a file, so every getter rejects a missing or ill-typed entry.
class Config {
 public:
  class Value {
   public:
    // Implicit, so that a Config can be written as a literal.
    Value(double number) : data_(std::vector<double>{number}) {}
    Value(std::vector<double> numbers) : data_(std::move(numbers)) {}
    Value(std::string text) : data_(std::move(text)) {}
    Value(Config child) : data_(std::make_shared<const Config>(std::move(child))) {}

   private:
    friend class Config;
    std::variant<std::vector<double>, std::string, std::shared_ptr<const Config>> data_;
  };
  using Entry = std::pair<std::string, Value>;

  Config() = default;
  Config(std::initializer_list<Entry> entries) : entries_(entries) {}

  void add(std::string key, Value value) {
    entries_.emplace_back(std::move(key), std::move(value));
  }

  [[nodiscard]] bool has(std::string_view key) const;
  [[nodiscard]] const std::vector<double>& numbers(std::string_view key) const;
  [[nodiscard]] double number(std::string_view key) const;
  [[nodiscard]] double number(std::string_view key, double fallback) const;
  [[nodiscard]] float real(std::string_view key) const;
  [[nodiscard]] float real(std::string_view key, float fallback) const;
  [[nodiscard]] std::vector<Index> integers(std::string_view key) const;
  [[nodiscard]] Index integer(std::string_view key) const;
  // An absent flag is false.
  [[nodiscard]] bool flag(std::string_view key) const;
  [[nodiscard]] const std::string& text(std::string_view key) const;
  [[nodiscard]] const Config& child(std::string_view key) const;
  // The children of the child `key` in order, whatever their names. An absent list is empty.
  [[nodiscard]] std::vector<const Config*> list(std::string_view key) const;

  // The option that the text under `key` names.
  template <class T>
  [[nodiscard]] T choice(std::string_view key,
                         std::initializer_list<std::pair<std::string_view, T>> options) const {
    const std::string& name = text(key);
    for (const auto& option : options) {
      if (option.first == name) return option.second;
    }
    reject("The setting `" + std::string(key) + "` has the unknown value \"" + name + "\".");
  }

 private:
  template <class T>
  const T& get(std::string_view key) const;

  std::vector<Entry> entries_;
};

}  // namespace minnow
