#include "proto/parcel.h"

#include <google/protobuf/io/coded_stream.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>

#include "engine/core/fail.h"

namespace tensorhold::wire {
namespace {

/// A key and a length, each of them a varint.
constexpr std::size_t kMaxHeaderBytes = 5 + 10;

/// What comes before the bytes of a bytes field.
std::string header_of(int field, std::size_t size) {
  using Output = google::protobuf::io::CodedOutputStream;
  constexpr std::uint32_t kLengthDelimited = 2;
  std::array<std::uint8_t, kMaxHeaderBytes> header{};
  const std::uint32_t key = (static_cast<std::uint32_t>(field) << 3U) | kLengthDelimited;
  return {header.data(),
          Output::WriteVarint64ToArray(size, Output::WriteVarint32ToArray(key, header.data()))};
}

}  // namespace

grpc::ByteBuffer serialize(const google::protobuf::MessageLite& message) {
  const grpc::Slice bytes(message.SerializeAsString());
  return {&bytes, 1};
}

void parse(grpc::ByteBuffer& buffer, google::protobuf::MessageLite& message) {
  const bool is_sound = [&] {
    grpc::ProtoBufferReader reader(&buffer);
    return reader.status().ok() && message.ParseFromZeroCopyStream(&reader);
  }();
  buffer.Clear();
  if (!is_sound) reject("a message is malformed, or has a name that is not UTF-8");
}

bool find_bare_data(const std::vector<grpc::Slice>& slices, int field, ReadableTape& data) {
  ReadableTape whole;
  for (const grpc::Slice& slice : slices) {
    whole.append(std::as_bytes(std::span(slice.begin(), slice.size())));
  }
  std::string start(std::min(whole.size(), kMaxHeaderBytes), '\0');
  whole.copy_to(0, std::as_writable_bytes(std::span(start)));

  // Nothing is decoded: the size of the message leaves few headers that it could have.
  for (std::size_t length = 2; length <= start.size(); ++length) {
    if (std::string_view(start).substr(0, length) == header_of(field, whole.size() - length)) {
      data = whole.cut({length, whole.size() - length});
      return true;
    }
  }
  return false;
}

struct Lender::Receipt : Immovable {
  Receipt(Lender& from, std::shared_ptr<const void> kept) : lender(from), owner(std::move(kept)) {
    const std::scoped_lock lock(lender.mutex_);
    ++lender.outstanding_;
  }

  ~Receipt() {
    owner.reset();
    const std::scoped_lock lock(lender.mutex_);
    if (--lender.outstanding_ == 0) lender.returned_.notify_all();
  }

  Lender& lender;
  std::shared_ptr<const void> owner;
};

Lender::~Lender() {
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [this] { return outstanding_ == 0; });
}

grpc::Slice Lender::lend(const Loan& loan) {
  return {const_cast<std::byte*>(loan.bytes.data()), loan.bytes.size(),
          [](void* receipt) { delete static_cast<Receipt*>(receipt); },
          new Receipt(*this, loan.owner)};
}

grpc::ByteBuffer Lender::pack(std::string head, int field, std::span<const Loan> loans) {
  std::size_t size = 0;
  for (const Loan& loan : loans) size += loan.bytes.size();
  std::string copied = std::move(head);
  if (size > 0) copied += header_of(field, size);

  std::vector<grpc::Slice> slices;
  for (const Loan& loan : loans) {
    if (loan.bytes.size() < kMinBytesToLend) {
      copied.append(reinterpret_cast<const char*>(loan.bytes.data()), loan.bytes.size());
      continue;
    }
    if (!copied.empty()) slices.emplace_back(std::exchange(copied, {}));
    slices.push_back(lend(loan));
  }
  if (!copied.empty() || slices.empty()) slices.emplace_back(copied);
  return {slices.data(), slices.size()};
}

}  // namespace tensorhold::wire
