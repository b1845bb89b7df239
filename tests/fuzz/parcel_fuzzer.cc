// Compares Parcel, and what Lender packs, with protobuf's own parser. The first byte of an input
// says how the rest is cut into slices.
#include <algorithm>
#include <cstdint>
#include <optional>

#include "engine/core/error.h"
#include "proto/parcel.h"
#include "tensorhold/v1/tensorhold.pb.h"
#include "tests/fuzz/require.h"

namespace tensorhold {
namespace {

template <class Message>
std::optional<Message> parse_as_parcel(grpc::ByteBuffer buffer) try {
  const wire::Parcel<Message> parcel(buffer);
  Message message = parcel.fields();
  message.mutable_data()->resize(parcel.data().size());
  parcel.data().copy_to(0, std::as_writable_bytes(std::span(*message.mutable_data())));
  return message;
} catch (const Error&) {
  return std::nullopt;
}

/// A map's entries are serialised in any order, so this compares sizes where there may be one.
template <class Message>
bool agree(const std::optional<Message>& found, const Message& expected) {
  if (!found || found->data() != expected.data()) return false;
  if constexpr (requires { expected.options(); }) {
    if (!expected.options().ops().empty()) return found->ByteSizeLong() == expected.ByteSizeLong();
  }
  return found->SerializeAsString() == expected.SerializeAsString();
}

template <class Message>
void compare(Bytes bytes, std::size_t first_slice_bytes) {
  std::vector<grpc::Slice> slices(1);
  std::vector<Loan> loans;
  for (Bytes rest = bytes; !rest.empty(); rest = rest.subspan(slices.back().size())) {
    const Bytes run = rest.first(std::min(rest.size(), first_slice_bytes << (loans.size() / 2)));
    slices.emplace_back(run.data(), run.size());
    loans.push_back({run});
  }

  Message expected;
  const bool is_sound = expected.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  const auto found = parse_as_parcel<Message>({slices.data(), slices.size()});
  require(is_sound ? agree(found, expected) : !found, "Parcel agrees with protobuf");

  // The same bytes as the data of a message, which is the case that protobuf does not see.
  expected.Clear();
  expected.set_data(bytes.data(), bytes.size());
  wire::Lender lender;
  const grpc::ByteBuffer packed = lender.pack(Message(), loans);
  grpc::Slice joined;
  require(packed.DumpToSingleSlice(&joined).ok(), "a packed message can be read");
  require(std::string(joined.begin(), joined.end()) == expected.SerializeAsString(),
          "Lender agrees with protobuf");
  require(agree(parse_as_parcel<Message>(packed), expected), "Parcel reads what Lender packs");
}

}  // namespace
}  // namespace tensorhold

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tensorhold;
  if (size == 0) return 0;
  const Bytes bytes = std::as_bytes(std::span(data, size)).subspan(1);
  const std::size_t first_slice_bytes = (std::size_t{*data} * *data) + 1;
  compare<v1::PutRequest>(bytes, first_slice_bytes);
  compare<v1::GetResponse>(bytes, first_slice_bytes);
  compare<v1::WriteStripeRequest>(bytes, first_slice_bytes);
  compare<v1::ReadStripeResponse>(bytes, first_slice_bytes);
  return 0;
}
