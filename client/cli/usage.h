// Mistakes on the command line.
#pragma once

#include <CLI/CLI.hpp>
#include <string>

#include "engine/core/error.h"

namespace tensorhold::cli {

/// The exit status after one.
inline constexpr int kUsageError = 2;

/// Makes a mistake of any text for which `parse` throws an Error.
template <class Parse>
CLI::Validator accepted_by(Parse parse) {
  const auto complaint = [parse](const std::string& text) -> std::string {
    try {
      parse(text);
      return {};
    } catch (const Error& error) {
      return error.what();
    }
  };
  return {complaint, ""};
}

}  // namespace tensorhold::cli
