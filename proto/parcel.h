// The messages that carry array data, to and from gRPC's slices without a copy. On the wire they
// are ordinary protobuf.
#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/slice.h>

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "engine/core/byte_size.h"
#include "engine/core/immovable.h"
#include "engine/core/tape.h"
#include "google/protobuf/message_lite.h"

namespace tensorhold::wire {

/// Smaller runs of bytes are cheaper to copy than to lend.
inline constexpr std::size_t kMinBytesToLend = 32 * kKiB;

grpc::ByteBuffer serialize(const google::protobuf::MessageLite& message);

/// Empties `buffer`. Refuses a malformed message.
void parse(grpc::ByteBuffer& buffer, google::protobuf::MessageLite& message);

/// If the slices are one bytes field with this number and nothing else, spelled as protobuf would
/// spell it, sets `data` to its bytes.
bool find_bare_data(const std::vector<grpc::Slice>& slices, int field, ReadableTape& data);

/// A received message that has a field `data`. One that has nothing else stays in gRPC's slices,
/// and any other goes through protobuf's parser.
template <class Message>
class Parcel : Immovable {
 public:
  /// Empties `buffer`. Refuses a malformed message.
  explicit Parcel(grpc::ByteBuffer& buffer) {
    if (buffer.Dump(&slices_).ok() && find_bare_data(slices_, Message::kDataFieldNumber, data_)) {
      buffer.Clear();
    } else {
      slices_.clear();
      parse(buffer, message_);
      data_.append(std::as_bytes(std::span(message_.data())));
    }
  }

  /// For the fields other than `data`.
  const Message& fields() const { return message_; }
  const ReadableTape& data() const { return data_; }

 private:
  std::vector<grpc::Slice> slices_;
  Message message_;
  ReadableTape data_;
};

/// Makes messages that borrow their data. gRPC may hold a slice after its call has ended, so the
/// destructor waits until all are back. Thread-safe.
class Lender : Immovable {
 public:
  ~Lender();

  /// The other fields of `message`, and then the loans as its field `data`.
  template <class Message>
  grpc::ByteBuffer pack(const Message& message, std::span<const Loan> loans) {
    return pack(message.SerializeAsString(), Message::kDataFieldNumber, loans);
  }

 private:
  struct Receipt;

  grpc::ByteBuffer pack(std::string head, int field, std::span<const Loan> loans);
  grpc::Slice lend(const Loan& loan);

  std::mutex mutex_;
  std::condition_variable returned_;
  std::size_t outstanding_ = 0;
};

}  // namespace tensorhold::wire
