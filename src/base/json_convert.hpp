#pragma once

#include <boost/describe/members.hpp>
#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/value.hpp>
#include <boost/mp11/algorithm.hpp>
#include <concepts>
#include <limits>
#include <optional>
#include <span>
#include <typeinfo>
#include <vector>

#include "base/clock.hpp"
#include "base/enums.hpp"
#include "base/error.hpp"
#include "base/json.hpp"

// The one conversion between values and JSON. Strings are bytes, escaped by escape_bytes().
namespace sortie::json {

using Value = boost::json::value;

// Where in a document a value lies, for errors.
struct Place {
  const Place* parent = nullptr;
  std::string_view member;
  Unknown unknown = Unknown::ignore;

  Place at(std::string_view name) const { return {this, name, unknown}; }
  Error wrong(std::string_view problem) const;
};

Value parse(std::string_view text);
std::string write(const Value& value);
Value from_bytes(std::string_view bytes);
Value from_scaled(int64_t count, int64_t scale);
// NaN and the infinities, which JSON lacks, are the strings "NaN", "Infinity" and "-Infinity".
Value from_double(double number);
double to_double(const Value& value, const Place& place);
std::string to_bytes(const Value& value, const Place& place);
bool to_bool(const Value& value, const Place& place);
int64_t to_whole(const Value& value, int64_t least, int64_t most, const Place& place);
int64_t to_scaled(const Value& value, int64_t scale, const Place& place);
size_t to_choice(const Value& value, const std::vector<std::string_view>& names,
                 const Place& place);
const boost::json::array& to_array(const Value& value, const Place& place);
const boost::json::object& to_object(const Value& value, const Place& place);
void refuse_unknown(const boost::json::object& object, const std::vector<std::string_view>& known,
                    const Place& place);
// In a document that others wrote: the value along these keys, or null; and its text, or "".
const Value& at(const Value& value, std::initializer_list<std::string_view> keys);
std::string text_at(const Value& value, std::initializer_list<std::string_view> keys);
// Its elements, if it is an array.
std::span<const Value> items_at(const Value& value, std::initializer_list<std::string_view> keys);

std::string key_bytes(std::string_view key);
void set_member(boost::json::object& object, std::string_view key, Value value);

std::string type_name(const std::type_info& type);
std::string choice_schema(const std::vector<std::string_view>& names);
std::string object_schema(const std::vector<std::pair<std::string_view, std::string>>& properties,
                          Members members);

template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
// A map, or a vector of pairs where the order matters.
template <class T>
concept Mapping =
    requires(typename T::value_type pair) { std::string{pair.first}; } && !Optional<T>;
template <class T>
concept Sequence = std::same_as<T, std::vector<typename T::value_type>> && !Mapping<T>;
template <class T>
concept Scaled = requires(T amount) { amount.count / T::scale; };
template <class T>
concept Spelled = requires(T value) { T::parse(value.str()); };

template <class T, class Visit>
void for_each_member(Visit visit) {
  namespace describe = boost::describe;
  using All = describe::describe_members<T, describe::mod_public | describe::mod_inherited>;
  boost::mp11::mp_for_each<All>(visit);
}

template <class T>
Value encode(const T& value) {
  if constexpr (std::same_as<T, bool> || std::integral<T>) {
    return value;
  } else if constexpr (std::same_as<T, double>) {
    return from_double(value);
  } else if constexpr (std::same_as<T, std::string>) {
    return from_bytes(value);
  } else if constexpr (std::is_enum_v<T>) {
    return from_bytes(name_of(value));
  } else if constexpr (std::same_as<T, Duration>) {
    return from_scaled(value.count(), Duration::period::den);
  } else if constexpr (std::same_as<T, TimePoint>) {
    return from_bytes(to_rfc3339(value));
  } else if constexpr (Scaled<T>) {
    return from_scaled(value.count, T::scale);
  } else if constexpr (Spelled<T>) {
    return from_bytes(value.str());
  } else if constexpr (Optional<T>) {
    return value ? encode(*value) : Value{};
  } else if constexpr (Sequence<T>) {
    boost::json::array array;
    for (const auto& item : value) array.push_back(encode(item));
    return array;
  } else {
    boost::json::object object;
    if constexpr (Mapping<T>) {
      for (const auto& [key, item] : value) set_member(object, key, encode(item));
    } else {
      for_each_member<T>(
          [&](auto member) { set_member(object, member.name, encode(value.*member.pointer)); });
    }
    return object;
  }
}

template <class T>
void decode(const Value& value, T& into, const Place& place) {
  if constexpr (std::same_as<T, bool>) {
    into = to_bool(value, place);
  } else if constexpr (std::same_as<T, double>) {
    into = to_double(value, place);
  } else if constexpr (std::integral<T>) {
    using Range = std::numeric_limits<T>;
    into = static_cast<T>(to_whole(value, Range::min(), Range::max(), place));
  } else if constexpr (std::same_as<T, std::string>) {
    into = to_bytes(value, place);
  } else if constexpr (std::is_enum_v<T>) {
    into = static_cast<T>(to_choice(value, names_of<T>(), place));
  } else if constexpr (std::same_as<T, Duration>) {
    into = Duration{to_scaled(value, Duration::period::den, place)};
  } else if constexpr (std::same_as<T, TimePoint>) {
    into = parse_rfc3339(to_bytes(value, place));
  } else if constexpr (Scaled<T>) {
    into.count = to_scaled(value, T::scale, place);
  } else if constexpr (Spelled<T>) {
    const std::string text = to_bytes(value, place);
    try {
      into = T::parse(text);
    } catch (const Error& error) {
      throw place.wrong(fmt::format("is wrong: {}", error.what()));
    }
  } else if constexpr (Optional<T>) {
    into.reset();
    if (!value.is_null()) decode(value, into.emplace(), place);
  } else if constexpr (Sequence<T>) {
    into.clear();
    for (const Value& item : to_array(value, place)) decode(item, into.emplace_back(), place);
  } else if constexpr (Mapping<T>) {
    into.clear();
    for (const auto& member : to_object(value, place)) {
      typename T::value_type::second_type item{};
      decode(member.value(), item, place.at(member.key()));
      into.insert(into.end(), {key_bytes(member.key()), std::move(item)});
    }
  } else {
    const auto& object = to_object(value, place);
    std::vector<std::string_view> known;
    for_each_member<T>([&](auto member) {
      known.emplace_back(member.name);
      if (const Value* given = object.if_contains(member.name)) {
        decode(*given, into.*member.pointer, place.at(member.name));
      }
    });
    refuse_unknown(object, known, place);
  }
}

template <class T>
std::string schema(Schemas& schemas, Members members) {
  if constexpr (std::same_as<T, bool>) {
    return R"({"type":"boolean"})";
  } else if constexpr (std::same_as<T, double>) {
    return R"({"anyOf":[{"type":"number"},{"enum":["NaN","Infinity","-Infinity"]}]})";
  } else if constexpr (std::integral<T>) {
    return R"({"type":"integer"})";
  } else if constexpr (std::same_as<T, std::string> || Spelled<T>) {
    return R"({"type":"string"})";
  } else if constexpr (std::is_enum_v<T>) {
    return choice_schema(names_of<T>());
  } else if constexpr (std::same_as<T, Duration>) {
    return R"({"type":"number","description":"In seconds"})";
  } else if constexpr (std::same_as<T, TimePoint>) {
    return R"({"type":"string","format":"date-time"})";
  } else if constexpr (Scaled<T>) {
    return T::scale == 1 ? R"({"type":"integer"})" : R"({"type":"number"})";
  } else if constexpr (Optional<T>) {
    return fmt::format(R"({{"anyOf":[{},{{"type":"null"}}]}})",
                       schema<typename T::value_type>(schemas, members));
  } else if constexpr (Sequence<T>) {
    return fmt::format(R"({{"type":"array","items":{}}})",
                       schema<typename T::value_type>(schemas, members));
  } else if constexpr (Mapping<T>) {
    return fmt::format(R"({{"type":"object","additionalProperties":{}}})",
                       schema<typename T::value_type::second_type>(schemas, members));
  } else {
    return fmt::format(R"({{"$ref":"#/components/schemas/{}"}})", add_schema<T>(schemas, members));
  }
}

}  // namespace sortie::json

namespace sortie {

template <class T>
std::string to_json(const T& value) {
  return json::write(json::encode(value));
}

template <class T>
T from_json(std::string_view text, Unknown unknown) {
  T value{};
  json::decode(json::parse(text), value, {.unknown = unknown});
  return value;
}

template <class T>
std::string add_schema(Schemas& schemas, Members members) {
  std::string name = json::type_name(typeid(T));
  if (schemas.contains(name)) return name;
  std::vector<std::pair<std::string_view, std::string>> properties;
  json::for_each_member<T>([&](auto member) {
    using Member = std::remove_cvref_t<decltype(std::declval<T>().*member.pointer)>;
    properties.emplace_back(member.name, json::schema<Member>(schemas, members));
  });
  schemas[name] = json::object_schema(properties, members);
  return name;
}

}  // namespace sortie

// Used inside namespace sortie. The second is for types of the HTTP API.
#define SORTIE_JSON(Type)                    \
  template std::string to_json(const Type&); \
  template Type from_json(std::string_view, Unknown)
#define SORTIE_JSON_WITH_SCHEMA(Type) \
  SORTIE_JSON(Type);                  \
  template std::string add_schema<Type>(Schemas&, Members)
