#include "engine/cluster/council.h"

#include <algorithm>

namespace tensorhold {
namespace {

struct Ballot {
  /// An ErrorCode, or 0.
  std::uint64_t failure;
  /// Of the error's message, or else of the step's result.
  std::uint64_t text_size;
};

}  // namespace

void Council::gather(std::span<std::byte> all) const {
  const std::vector<std::size_t> sizes(servers_.size(), all.size() / servers_.size());
  if (!all.empty()) mesh_.all_gather(all.data(), sizes, patience_);
}

void Council::agree(const std::function<void()>& step) const {
  hear(0, [&] {
    step();
    return std::string();
  });
}

std::string Council::hear(std::size_t speaker, const std::function<std::string()>& step) const {
  Ballot own{};
  std::string text;
  try {
    text = step();
  } catch (const std::exception& exception) {
    const Error error = to_error(exception);
    own.failure = static_cast<std::uint64_t>(error.code());
    text = error.what();
  }
  own.text_size = text.size();
  const std::vector<Ballot> ballots = poll(std::span<const Ballot>(&own, 1));
  const auto failed = std::ranges::find_if(ballots, &Ballot::failure);
  if (failed != ballots.end()) speaker = failed - ballots.begin();

  text.resize(ballots[speaker].text_size);
  if (!text.empty())
    mesh_.broadcast(reinterpret_cast<std::byte*>(text.data()), text.size(), speaker, patience_);
  if (failed != ballots.end()) refuse(speaker, {static_cast<ErrorCode>(failed->failure), text});
  return text;
}

void Council::refuse(std::size_t culprit, const Error& error) const {
  throw Refusal(error.code(), error.within("server " + name_of(culprit)).what());
}

}  // namespace tensorhold
