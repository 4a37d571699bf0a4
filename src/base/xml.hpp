#pragma once

#include <optional>
#include <string>
#include <vector>

namespace sortie {

// An element, without its attributes.
struct Xml {
  std::string name;
  std::string text;
  std::vector<Xml> children;

  // Of the first child of that name; empty if there is none.
  std::string text_of(std::string_view child) const;
};

// The top element. Nothing if it is not XML.
std::optional<Xml> parse_xml(const std::string& document);

}  // namespace sortie
