#include "core/config.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace minnow {
namespace {

constexpr double kLargestExactInteger = 9007199254740992.0;

[[noreturn]] void reject_setting(std::string_view key) {
  reject("The setting `" + std::string(key) + "` is missing or invalid.");
}

Index to_integer(double value, std::string_view key) {
  if (!(std::abs(value) <= kLargestExactInteger) || value != std::floor(value)) reject_setting(key);
  return static_cast<Index>(value);
}

}  // namespace

template <class T>
const T& Config::get(std::string_view key) const {
  for (const Entry& entry : entries_) {
    if (entry.first != key) continue;
    if (const T* value = std::get_if<T>(&entry.second.data_)) return *value;
  }
  reject_setting(key);
}

bool Config::has(std::string_view key) const {
  return std::any_of(entries_.begin(), entries_.end(),
                     [key](const Entry& entry) { return entry.first == key; });
}

const std::vector<double>& Config::numbers(std::string_view key) const {
  return get<std::vector<double>>(key);
}

double Config::number(std::string_view key) const {
  const std::vector<double>& values = numbers(key);
  if (values.size() != 1 || !std::isfinite(values[0])) reject_setting(key);
  return values[0];
}

double Config::number(std::string_view key, double fallback) const {
  return has(key) ? number(key) : fallback;
}

float Config::real(std::string_view key) const {
  const double value = number(key);
  if (std::abs(value) > std::numeric_limits<float>::max()) reject_setting(key);
  return static_cast<float>(value);
}

float Config::real(std::string_view key, float fallback) const {
  return has(key) ? real(key) : fallback;
}

std::vector<Index> Config::integers(std::string_view key) const {
  std::vector<Index> result;
  for (const double value : numbers(key)) result.push_back(to_integer(value, key));
  return result;
}

Index Config::integer(std::string_view key) const { return to_integer(number(key), key); }

bool Config::flag(std::string_view key) const { return number(key, 0) != 0; }

const std::string& Config::text(std::string_view key) const { return get<std::string>(key); }

const Config& Config::child(std::string_view key) const {
  return *get<std::shared_ptr<const Config>>(key);
}

std::vector<const Config*> Config::list(std::string_view key) const {
  std::vector<const Config*> items;
  if (!has(key)) return items;
  for (const Entry& entry : child(key).entries_) {
    const auto* item = std::get_if<std::shared_ptr<const Config>>(&entry.second.data_);
    if (item == nullptr) reject_setting(key);
    items.push_back(item->get());
  }
  return items;
}

}  // namespace minnow
