#pragma once

#include <string>

namespace tensorhold {

/// 32 hexadecimal digits that nobody can guess, and that a forked process does not repeat.
std::string random_id();

}  // namespace tensorhold
