#include "core/account.hpp"

#include <fmt/format.h>

#include <chrono>

#include "base/error.hpp"

namespace sortie {
namespace {

// Each stands for no limit, against a usual one.
constexpr int64_t countless = 1'000'000'000;
constexpr Duration timeless = std::chrono::days{3650};
constexpr Bytes boundless{int64_t{1} << 53};

bool is_made_of(std::string_view text, std::string_view others) {
  return !text.empty() && text.find_first_not_of(
                              std::string{"abcdefghijklmnopqrstuvwxyz0123456789"}.append(others)) ==
                              std::string_view::npos;
}

template <class Value, class Parse>
void assign(std::optional<Value>& limit, std::string_view text, Value none, Parse parse) {
  limit = text == "default" ? std::nullopt
                            : std::optional<Value>{text == "unlimited" ? none : parse(text)};
}

template <class Value>
std::optional<Value> either(const std::optional<Value>& own, const std::optional<Value>& usual,
                            Value none) {
  const std::optional<Value>& chosen = own ? own : usual;
  return chosen >= none ? std::nullopt : chosen;
}

}  // namespace

void set_quota(Quota& quota, std::string_view key, std::string_view text) {
  if (key == "jobs")
    assign(quota.jobs, text, countless,
           [](std::string_view given) { return parse_integer(given, 0, countless); });
  if (key == "gpus")
    assign(quota.gpus, text, Gpus{countless}, [](std::string_view given) {
      return Gpus{parse_integer(given, 0, 100'000) * Gpus::scale};
    });
  if (key == "time") assign(quota.time, text, timeless, parse_duration);
  if (key == "storage") assign(quota.storage, text, boundless, parse_size);
  if (key == "datasets") assign(quota.datasets, text, boundless, parse_size);
  validate(quota);
}

void validate(const Quota& quota) {
  if (quota.jobs.value_or(0) < 0 || quota.gpus.value_or(Gpus{}).count < 0 ||
      quota.time.value_or(1s) <= 0s || quota.storage.value_or(Bytes{}).count < 0 ||
      quota.datasets.value_or(Bytes{}).count < 0)
    throw Error{Code::invalid, "no quota is below zero, and that of time is above it"};
}

Quota settle_quota(const Quota& own, const Quota& usual) {
  return {either(own.jobs, usual.jobs, countless), either(own.gpus, usual.gpus, Gpus{countless}),
          either(own.time, usual.time, timeless), either(own.storage, usual.storage, boundless),
          either(own.datasets, usual.datasets, boundless)};
}

std::vector<std::pair<std::string, std::string>> describe(const Quota& quota) {
  const auto text = [](const auto& limit) { return limit ? to_text(*limit) : "unlimited"; };
  return {{"jobs", quota.jobs ? std::to_string(*quota.jobs) : "unlimited"},
          {"gpus", quota.gpus ? DeviceRequest{"", *quota.gpus}.str() : "unlimited"},
          {"time", text(quota.time)},
          {"storage", text(quota.storage)},
          {"datasets", text(quota.datasets)}};
}

void validate_account_name(std::string_view name) {
  if (name.size() <= 64 && is_made_of(name.substr(0, 1), "") && is_made_of(name, "._-") &&
      !name.ends_with(".git"))
    return;
  throw Error{Code::invalid,
              fmt::format("{} cannot be the name of a user or a project", quote(name))}
      .hint(
          "use up to 64 small letters, digits, '.', '_' and '-', starting with a letter or a "
          "digit");
}

void validate_password(std::string_view password) {
  if (password.size() < 8 || password.size() > 1024)
    throw Error{Code::invalid, "a password has 8 to 1024 bytes"};
}

void validate_secret_name(std::string_view name) {
  if (name.size() <= 128 && is_made_of(lowercase(name), "_") && !to_integer(name.substr(0, 1)) &&
      !name.starts_with("SORTIE_"))
    return;
  throw Error{Code::invalid, fmt::format("{} cannot be the name of a secret", quote(name))}.hint(
      "it becomes a variable: use letters, digits and '_', as in HF_TOKEN, and do not start with "
      "SORTIE_");
}

std::string parse_email(std::string_view text) {
  const std::string address = lowercase(trim(text));
  const auto parts = split(address, '@');
  if (address.size() <= 254 && parts.size() == 2 && is_made_of(parts[0], "._-+'") &&
      is_made_of(parts[1], ".-"))
    return address;
  throw Error{Code::invalid, fmt::format("{} is not a mail address", quote(text))};
}

}  // namespace sortie
