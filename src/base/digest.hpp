#pragma once

#include <array>
#include <compare>
#include <cstring>
#include <initializer_list>
#include <string>
#include <string_view>

namespace sortie {

// A SHA-256 value.
class Digest {
 public:
  static constexpr size_t size = 32;

  // Of the parts, one after the other.
  static Digest of(std::initializer_list<std::string_view> parts);
  static Digest from_bytes(std::string_view bytes);
  static Digest parse(std::string_view hex);

  std::string_view bytes() const { return {bytes_.data(), size}; }
  std::string str() const;
  // False for a default-made one, which stands for "not known".
  explicit operator bool() const { return *this != Digest{}; }
  auto operator<=>(const Digest&) const = default;

 private:
  std::array<char, size> bytes_{};
};

// Makes a Digest of bytes that come in parts.
class Hasher {
 public:
  Hasher();
  void add(std::string_view bytes);
  Digest finish();

 private:
  alignas(8) std::array<char, 112> state_;
};

// `length` unpredictable bytes, in hexadecimal.
std::string random_hex(size_t length);
// Takes the same time wherever the two differ.
bool same_secret(std::string_view a, std::string_view b);

}  // namespace sortie

template <>
struct std::hash<sortie::Digest> {
  size_t operator()(const sortie::Digest& digest) const noexcept {
    size_t value = 0;
    std::memcpy(&value, digest.bytes().data(), sizeof value);
    return value;
  }
};
