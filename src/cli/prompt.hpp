#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace sortie::cli {

// These ask on a terminal, and otherwise read the next line of standard input. They throw
// Code::usage if there is none.
std::string ask(std::string_view question);
// What is typed is not shown.
std::string ask_secretly(std::string_view question);
// On a terminal it is asked for twice.
std::string ask_new_password();

}  // namespace sortie::cli
