// Between the messages of the wire contract and the types of engine/core, for the server and the
// C++ client. Decoding throws an Error for a message that the contract does not allow.
#pragma once

#include <grpcpp/support/status.h>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "engine/core/byte_size.h"
#include "engine/core/error.h"
#include "engine/core/op_info.h"
#include "engine/core/request.h"
#include "engine/core/response.h"
#include "engine/core/server_info.h"
#include "engine/core/stats.h"
#include "tensorhold/v1/tensorhold.pb.h"

namespace tensorhold::wire {

/// The data in one message of a transfer.
inline constexpr std::size_t kChunkBytes = kMiB;

/// The arrays described in one message. Each takes under 1.5 KiB.
inline constexpr std::size_t kArraysPerMessage = 1000;

inline std::span<const std::byte> bytes_of(const std::string& data) {
  return std::as_bytes(std::span(data));
}

grpc::Status encode(const Error& error);
v1::Failure encode_failure(const Error& error);
v1::ArraySpec encode(const ArraySpec& spec);
v1::ArrayInfo encode(const ArrayInfo& info);
v1::GroupInfo encode(const GroupInfo& info);
v1::Lifetime encode(const Lifetime& lifetime);
v1::RequestId encode(const RequestId& id);
v1::DeleteRequest encode(const Deletion& deletion);
v1::WaitRequest encode(const Expectation& expectation);
v1::WaitResponse encode(const Arrival& arrival);
v1::Precondition encode(const Precondition& precondition);
v1::PutOptions encode(const PutOptions& options);
v1::Index encode(const Index& index);
v1::ViewStep encode(const ViewStep& step);
v1::GetRequest encode(const Query& query);
v1::DeviceInfo encode(const DeviceInfo& info);
v1::LinkInfo encode(const LinkInfo& info);
v1::GetServerInfoResponse encode(const ServerInfo& info);
v1::SnapshotResponse encode(const SnapshotInfo& info);
v1::OpStats encode(const OpStats& stats);
v1::GetStatsResponse encode(const Stats& stats);
v1::AttributeInfo encode(const AttributeInfo& info);
v1::OpInfo encode(const OpInfo& info);

// These come by the thousand, and so fill an empty message, which may lie in an arena.
void encode(const Operand& operand, v1::Operand& message);
void encode(const Op& op, v1::Op& message);
void encode(const Request& request, v1::ExecuteRequest& message);
void encode(const OpReport& report, v1::OpReport& message);
void encode(const FetchedArray& fetched, v1::FetchedArray& message);
void encode(const Response& response, v1::ExecuteResponse& message);

/// For a status that is not OK.
Error decode(const grpc::Status& status);
Error decode(const v1::Failure& failure);
ArraySpec decode(const v1::ArraySpec& spec);
ArrayInfo decode(const v1::ArrayInfo& info);
GroupInfo decode(const v1::GroupInfo& info);
Lifetime decode(const v1::Lifetime& lifetime);
RequestId decode(const v1::RequestId& id);
Deletion decode(const v1::DeleteRequest& deletion);
Expectation decode(const v1::WaitRequest& expectation);
Arrival decode(const v1::WaitResponse& arrival);
Precondition decode(const v1::Precondition& precondition);
PutOptions decode(const v1::PutOptions& options);
Index decode(const v1::Index& index);
ViewStep decode(const v1::ViewStep& step);
Operand decode(const v1::Operand& operand);
Op decode(const v1::Op& op);
Request decode(const v1::ExecuteRequest& request);
Query decode(const v1::GetRequest& request);
OpReport decode(const v1::OpReport& report);
FetchedArray decode(const v1::FetchedArray& fetched);
Response decode(const v1::ExecuteResponse& response);
DeviceInfo decode(const v1::DeviceInfo& info);
LinkInfo decode(const v1::LinkInfo& info);
ServerInfo decode(const v1::GetServerInfoResponse& info);
SnapshotInfo decode(const v1::SnapshotResponse& info);
OpStats decode(const v1::OpStats& stats);
Stats decode(const v1::GetStatsResponse& stats);
AttributeInfo decode(const v1::AttributeInfo& info);
OpInfo decode(const v1::OpInfo& info);

/// Appends to a repeated field.
template <class Values, class Message>
void encode_all(const Values& values, google::protobuf::RepeatedPtrField<Message>* field) {
  for (const auto& value : values) {
    if constexpr (requires { encode(value); }) {
      field->Add(encode(value));
    } else {
      encode(value, *field->Add());
    }
  }
}

template <class Message>
auto decode_all(const google::protobuf::RepeatedPtrField<Message>& field) {
  std::vector<decltype(decode(field.Get(0)))> values;
  values.reserve(static_cast<std::size_t>(field.size()));
  for (const Message& message : field) values.push_back(decode(message));
  return values;
}

}  // namespace tensorhold::wire
