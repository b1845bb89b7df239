#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "engine/core/error.h"
#include "engine/device/communicator.h"

namespace tensorhold {

/// A failure that every server throws at the same point, so that they are still in step. It names
/// the server at fault.
class Refusal : public Error {
 public:
  using Error::Error;
};

/// The small collectives by which the servers of a cluster agree, for the length of one call.
class Council {
 public:
  /// `servers` are their names, by rank.
  Council(Communicator& mesh, std::span<const std::string> servers, std::size_t rank,
          Patience patience)
      : mesh_(mesh), servers_(servers), rank_(rank), patience_(std::move(patience)) {}

  Seat seat() const { return {rank_, servers_.size()}; }
  const std::string& name_of(std::size_t rank) const { return servers_[rank]; }
  const Patience& patience() const { return patience_; }

  /// The lists of all servers, end to end. They must be equally long.
  template <class T>
    requires std::has_unique_object_representations_v<T>
  std::vector<T> poll(std::span<const T> own) const {
    std::vector<T> all(own.size() * servers_.size());
    std::ranges::copy(own, std::span(all).subspan(rank_ * own.size()).begin());
    gather(std::as_writable_bytes(std::span(all)));
    return all;
  }

  std::vector<std::uint64_t> poll(std::uint64_t own) const {
    return poll(std::span<const std::uint64_t>(&own, 1));
  }

  void wait_for_all() const { poll(0); }

  /// Runs a step here. If it throws on any server, all throw the first one's Refusal.
  void agree(const std::function<void()>& step) const;

  /// The same, and gives all of them what the step returns on the server `speaker`.
  std::string hear(std::size_t speaker, const std::function<std::string()>& step) const;

  [[noreturn]] void refuse(std::size_t culprit, const Error& error) const;

 private:
  void gather(std::span<std::byte> all) const;

  Communicator& mesh_;
  std::span<const std::string> servers_;
  std::size_t rank_;
  Patience patience_;
};

}  // namespace tensorhold
