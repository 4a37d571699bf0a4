#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/image_wire.hpp"
#include "server/images/image_tree.hpp"

namespace sortie {

// The Python that an image's PATH finds first.
struct Python {
  std::string version;  // as far as its files say
  Strings prefixes;     // of its virtual environment, if any, and its own
  Strings sites;        // in the order in which it searches them
  std::map<std::string, std::string>
      packages;  // versions, by names in lower case with '-' between words
};

std::optional<Python> find_python(ImageTree& tree, const ImageContent& image);

// Base, Numerical, Data Science, NLP, CV, and Other for the rest.
std::vector<std::pair<std::string, api::Packages>> group_packages(
    std::map<std::string, std::string> packages);

// The text after `key` in the first line that starts with it, without quotes.
std::string value_in(std::string_view text, std::string_view key);

}  // namespace sortie
