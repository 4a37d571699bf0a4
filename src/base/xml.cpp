#include "base/xml.hpp"

#include <algorithm>
#include <boost/property_tree/xml_parser.hpp>
#include <sstream>

namespace sortie {
namespace {

namespace tree = boost::property_tree;

Xml convert(const tree::ptree::value_type& element) {
  Xml xml{element.first, element.second.data()};
  for (const auto& child : element.second) xml.children.push_back(convert(child));
  return xml;
}

// The parser recurses without a limit.
bool is_shallow(std::string_view document) {
  int depth = 0;
  for (size_t at = 0; at + 1 < document.size() && depth < 100; ++at) {
    const std::string_view pair = document.substr(at, 2);
    if (pair == "</" || pair == "/>") {
      depth = std::max(0, depth - 1);
    } else if (pair[0] == '<' && pair != "<!" && pair != "<?") {
      ++depth;
    }
  }
  return depth < 100;
}

}  // namespace

std::string Xml::text_of(std::string_view child) const {
  const auto found = std::ranges::find(children, child, &Xml::name);
  return found != children.end() ? found->text : "";
}

std::optional<Xml> parse_xml(const std::string& document) {
  if (!is_shallow(document)) return std::nullopt;
  try {
    std::istringstream input{document};
    tree::ptree top;
    tree::read_xml(input, top, tree::xml_parser::no_comments);
    return top.empty() ? std::nullopt : std::optional{convert(top.front())};
  } catch (const tree::ptree_error&) {
    return std::nullopt;
  }
}

}  // namespace sortie
