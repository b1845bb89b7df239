#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <stop_token>
#include <string>

#include "client/cpp/connection.h"
#include "engine/core/tape.h"

namespace tensorhold {

/// Moves the stripes of one open transfer. It has several lanes, each for one thread at a time.
class Carrier : Immovable {
 public:
  /// The size of a lane's buffer.
  static constexpr std::size_t kBufferBytes = 4 * kMiB;

  struct Transfer {
    Connection& connection;
    Deadline deadline;
    std::string ticket;
    std::size_t size_bytes;
    bool is_download = false;
  };

  /// Through shared memory if it can be had, and otherwise through the network. `memory` is where
  /// the data lies or will lie, if that is known.
  static std::unique_ptr<Carrier> choose(Transfer transfer, std::span<const Bytes> memory = {});

  explicit Carrier(Transfer transfer) : transfer_(std::move(transfer)) {}
  virtual ~Carrier() = default;

  std::size_t size_bytes() const { return transfer_.size_bytes; }
  std::size_t lanes() const { return transfer_.connection.options().connections; }

  /// How large to make the stripes of `memory`.
  virtual std::size_t stripe_bytes() const = 0;

  /// Memory from and to which a stripe moves with no further copy.
  virtual WritableBytes buffer(std::size_t lane) = 0;

  virtual void write(std::size_t lane, std::size_t offset, const ReadableTape& data) = 0;
  virtual void read(std::size_t lane, std::size_t offset, const WritableTape& data) = 0;

  /// Reads every stripe, in any order and with all the lanes. It needs no `finish`.
  virtual void read_all(const WritableTape& data) = 0;

  /// Cancels the stripes under way, and any later ones. Thread-safe.
  void cancel() const { std::stop_source(stop_).request_stop(); }

  /// Says that every stripe has moved.
  virtual void finish() {}

 protected:
  Connection& connection() const { return transfer_.connection; }
  bool is_download() const { return transfer_.is_download; }
  Deadline deadline() const { return transfer_.deadline; }
  std::stop_token cancellation() const { return stop_.get_token(); }
  v1::Stripe describe(std::size_t offset, std::size_t size) const;

  /// Calls `use` with a new call.
  void with_call(const std::shared_ptr<grpc::Channel>& channel, std::string_view method,
                 const std::function<void(RawCall&)>& use) const;

 private:
  Transfer transfer_;
  std::stop_source stop_;
};

/// Sends data as messages like `Message`, the last of which ends the client's stream.
template <class Message>
void send_data(RawCall& call, wire::Lender& lender, const ReadableTape& data) {
  // Each message costs the server two changes of threads.
  constexpr std::size_t kMessageBytes = 2 * wire::kChunkBytes;
  for (std::size_t at = 0; at < data.size(); at += kMessageBytes) {
    const ByteRange chunk{at, std::min(kMessageBytes, data.size() - at)};
    std::vector<Loan> loans;
    data.for_each(chunk, [&](std::size_t /*index*/, Bytes run) { loans.push_back({run}); });
    if (!call.write(lender.pack(Message(), loans), chunk.end() == data.size())) return;
  }
}

}  // namespace tensorhold
