// The hidden files that outputs are written to, until they are complete.
#pragma once

#include <filesystem>

namespace tensorhold::cli {

/// A new name beside `target`. Any file whose name starts with it counts as a draft too.
std::filesystem::path name_draft(const std::filesystem::path& target);

/// Has the signals that end this program remove its drafts first. Call it before any thread starts.
void remove_drafts_on_signals();

}  // namespace tensorhold::cli
