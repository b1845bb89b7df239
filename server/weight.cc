#include "server/weight.h"

#include <google/protobuf/io/coded_stream.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <cstdint>

#include "engine/core/byte_size.h"
#include "engine/core/fail.h"

namespace tensorhold {
namespace {

namespace pb = google::protobuf;

constexpr std::size_t kMaxParts = 2'000'000;
constexpr std::size_t kBytesForEachPart = 128;

/// So small a message is not worth reading twice, and is taken to be a typical request.
constexpr std::size_t kMaxBytesToGuess = 64 * kKiB;
constexpr std::size_t kTypicalGrowth = 16;

/// A packed number takes at least 1 byte on the wire, and 8 in each of two copies.
constexpr std::size_t kPackedBytesForEachPart = kBytesForEachPart / 16;

enum class WireType : std::uint8_t {
  kVarint,
  kFixed64,
  kLengthDelimited,
  kGroupStart,
  kGroupEnd,
  kFixed32
};

/// Counts the fields of a message, at every depth. No message of the contract contains its own
/// type, so the recursion is shallow.
class PartCounter {
 public:
  explicit PartCounter(pb::io::ZeroCopyInputStream& bytes) : input_(&bytes) {}

  std::size_t count() const { return count_; }

  /// False at the first flaw, where the parser stops too.
  bool read_message(const pb::Descriptor& type) {
    while (const std::uint32_t tag = input_.ReadTag()) {
      add(1);
      if (!read_value(static_cast<WireType>(tag & 7U),
                      type.FindFieldByNumber(static_cast<int>(tag >> 3U))))
        return false;
    }
    return true;
  }

 private:
  bool read_value(WireType wire_type, const pb::FieldDescriptor* field) {
    std::uint64_t number = 0;
    switch (wire_type) {
      case WireType::kVarint: return input_.ReadVarint64(&number);
      case WireType::kFixed64: return input_.Skip(8);
      case WireType::kFixed32: return input_.Skip(4);
      case WireType::kLengthDelimited: return read_bytes(field);
      case WireType::kGroupStart:
      case WireType::kGroupEnd: reject("a message has a group, which the contract does not use");
    }
    return false;
  }

  bool read_bytes(const pb::FieldDescriptor* field) {
    int size = 0;
    if (!input_.ReadVarintSizeAsInt(&size)) return false;
    if (field != nullptr && field->is_packable()) add(size / kPackedBytesForEachPart);
    if (field == nullptr || field->message_type() == nullptr) return input_.Skip(size);
    const auto outer = input_.PushLimit(size);
    const bool is_sound = read_message(*field->message_type());
    input_.PopLimit(outer);
    return is_sound;
  }

  void add(std::size_t parts) {
    count_ += parts;
    if (count_ <= kMaxParts) return;
    fail(ErrorCode::kResourceExhausted, "a message has more than the limit of {} fields",
         kMaxParts);
  }

  pb::io::CodedInputStream input_;
  std::size_t count_ = 0;
};

}  // namespace

std::size_t weigh(grpc::ByteBuffer& message, const pb::Descriptor& type) {
  const std::size_t size = message.Length();
  if (size <= kMaxBytesToGuess) return size * kTypicalGrowth;
  grpc::ProtoBufferReader bytes(&message);
  PartCounter counter(bytes);
  if (!counter.read_message(type)) reject("a message is malformed");
  return size + (counter.count() * kBytesForEachPart);
}

}  // namespace tensorhold
