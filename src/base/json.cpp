#include <algorithm>
#include <boost/core/demangle.hpp>
#include <charconv>
#include <cmath>

#include "base/json_convert.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"

namespace sortie::json {
namespace {

// Boost.JSON's own writer gives 1.5E0 for 1.5, and cannot indent.
class Writer {
 public:
  explicit Writer(bool indent) : indent_(indent) {}

  void value(const Value& item) {
    if (const auto* object = item.if_object()) {
      items(*object, "{}", [&](const auto& member) {
        string(member.key());
        out_ += indent_ ? ": " : ":";
        value(member.value());
      });
    } else if (const auto* array = item.if_array()) {
      items(*array, "[]", [&](const Value& element) { value(element); });
    } else if (const auto* text = item.if_string()) {
      string(*text);
    } else if (const auto* whole = item.if_int64()) {
      out_ += std::to_string(*whole);
    } else if (const auto* large = item.if_uint64()) {
      out_ += std::to_string(*large);
    } else if (const auto* truth = item.if_bool()) {
      out_ += *truth ? "true" : "false";
    } else if (item.is_double() && std::isfinite(item.get_double())) {
      out_ += exact_text(item.get_double());
    } else {
      out_ += "null";
    }
  }

  std::string take() { return std::move(out_); }

 private:
  template <class Items, class Write>
  void items(const Items& all, std::string_view brackets, Write write_one) {
    out_ += brackets[0];
    ++depth_;
    for (const auto& item : all) {
      if (&item != &*all.begin()) out_ += ',';
      new_line();
      write_one(item);
    }
    --depth_;
    if (!all.empty()) new_line();
    out_ += brackets[1];
  }

  void new_line() {
    if (indent_) out_.append("\n").append(2 * depth_, ' ');
  }

  void string(std::string_view text) {
    out_ += '"';
    for (size_t i = 0; i < text.size(); ++i) {
      const char c = text[i];
      // U+0080 to U+009F, which terminals obey too.
      if (c == '\xC2' && i + 1 < text.size() && static_cast<unsigned char>(text[i + 1]) < 0xA0) {
        out_.append("\\u00").append(to_hex(text.substr(++i, 1)));
      } else if (c == '"' || c == '\\') {
        out_ += {'\\', c};
      } else if (c == '\n') {
        out_ += "\\n";
      } else if (static_cast<unsigned char>(c) < 0x20 || c == 0x7F) {
        out_.append("\\u00").append(to_hex({&c, 1}));
      } else {
        out_ += c;
      }
    }
    out_ += '"';
  }

  bool indent_;
  size_t depth_ = 0;
  std::string out_;
};

std::string name_array(const std::vector<std::string_view>& names) {
  return fmt::format(R"(["{}"])", join(names, R"(",")"));
}

}  // namespace

Error Place::wrong(std::string_view problem) const {
  std::vector<std::string_view> path;
  for (const Place* place = this; place->parent != nullptr; place = place->parent) {
    path.insert(path.begin(), place->member);
  }
  return {Code::invalid,
          fmt::format("{} {}", path.empty() ? "the JSON" : quote(join(path, ".")), problem)};
}

std::string write(const Value& value) {
  Writer writer{false};
  writer.value(value);
  return writer.take();
}

Value from_bytes(std::string_view bytes) { return boost::json::string{escape_bytes(bytes)}; }

Value from_scaled(int64_t count, int64_t scale) {
  if (count % scale == 0) return count / scale;
  return static_cast<double>(count) / static_cast<double>(scale);
}

Value from_double(double number) {
  return std::isfinite(number) ? Value(number) : from_bytes(exact_text(number));
}

double to_double(const Value& value, const Place& place) {
  if (value.is_number()) return value.to_number<double>();
  const auto odd = value.is_string() ? to_number(value.get_string()) : std::nullopt;
  if (!odd || std::isfinite(*odd)) throw place.wrong("must be a number");
  return *odd;
}

std::string to_bytes(const Value& value, const Place& place) {
  if (!value.is_string()) throw place.wrong("must be a string");
  return unescape_bytes(value.get_string());
}

bool to_bool(const Value& value, const Place& place) {
  if (!value.is_bool()) throw place.wrong("must be true or false");
  return value.get_bool();
}

int64_t to_whole(const Value& value, int64_t least, int64_t most, const Place& place) {
  if (!value.is_int64()) throw place.wrong("must be a whole number");
  if (value.get_int64() < least || value.get_int64() > most) throw place.wrong("is out of range");
  return value.get_int64();
}

int64_t to_scaled(const Value& value, int64_t scale, const Place& place) {
  constexpr int64_t most = int64_t{1} << 60;
  if (scale == 1) return to_whole(value, -most, most, place);
  if (!value.is_number()) throw place.wrong("must be a number");
  const double scaled = value.to_number<double>() * static_cast<double>(scale);
  if (!(std::abs(scaled) <= static_cast<double>(most))) throw place.wrong("is out of range");
  return std::llround(scaled);
}

size_t to_choice(const Value& value, const std::vector<std::string_view>& names,
                 const Place& place) {
  const auto found = std::ranges::find(names, to_bytes(value, place));
  if (found == names.end()) throw place.wrong(fmt::format("must be one of {}", join(names, ", ")));
  return static_cast<size_t>(found - names.begin());
}

const boost::json::array& to_array(const Value& value, const Place& place) {
  if (!value.is_array()) throw place.wrong("must be an array");
  return value.get_array();
}

const boost::json::object& to_object(const Value& value, const Place& place) {
  if (!value.is_object()) throw place.wrong("must be an object");
  return value.get_object();
}

void refuse_unknown(const boost::json::object& object, const std::vector<std::string_view>& known,
                    const Place& place) {
  if (place.unknown == Unknown::ignore) return;
  for (const auto& member : object) {
    const std::string_view key = member.key();
    if (std::ranges::find(known, key) != known.end()) continue;
    throw place.at(key)
        .wrong("is not a known member")
        .hint(fmt::format("the nearest is '{}'", nearest(key, known).word));
  }
}

const Value& at(const Value& value, std::initializer_list<std::string_view> keys) {
  static const Value null;
  const Value* found = &value;
  for (const std::string_view key : keys) {
    found = found->is_object() ? found->get_object().if_contains(key) : nullptr;
    if (found == nullptr) return null;
  }
  return *found;
}

std::string text_at(const Value& value, std::initializer_list<std::string_view> keys) {
  const Value& found = at(value, keys);
  if (found.is_string()) return std::string{found.get_string()};
  return found.is_number() || found.is_bool() ? write(found) : "";
}

std::span<const Value> items_at(const Value& value, std::initializer_list<std::string_view> keys) {
  const auto* array = at(value, keys).if_array();
  return array != nullptr ? std::span{array->data(), array->size()} : std::span<const Value>{};
}

std::string key_bytes(std::string_view key) { return unescape_bytes(key); }

void set_member(boost::json::object& object, std::string_view key, Value value) {
  object[escape_bytes(key)] = std::move(value);
}

std::string type_name(const std::type_info& type) {
  const std::string name = boost::core::demangle(type.name());
  const std::string last = name.substr(name.rfind(':') + 1);
  if (!last.ends_with('>')) return last;
  // Event<Backup> is BackupEvent.
  const std::string outer = name.substr(0, name.find('<'));
  return last.substr(0, last.size() - 1) + outer.substr(outer.rfind(':') + 1);
}

std::string choice_schema(const std::vector<std::string_view>& names) {
  return fmt::format(R"({{"type":"string","enum":{}}})", name_array(names));
}

std::string object_schema(const std::vector<std::pair<std::string_view, std::string>>& properties,
                          Members members) {
  std::vector<std::string_view> names;
  Strings described;
  for (const auto& [name, schema] : properties) {
    names.push_back(name);
    described.push_back(fmt::format(R"("{}":{})", name, schema));
  }
  return fmt::format(R"({{"type":"object","properties":{{{}}},"required":{}}})",
                     join(described, ","), members == Members::required ? name_array(names) : "[]");
}

}  // namespace sortie::json

std::string sortie::indented(std::string_view json) {
  json::Writer writer{true};
  writer.value(json::parse(json));
  return writer.take();
}
