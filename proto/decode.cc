#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "proto/wire.h"

namespace tensorhold::wire {
namespace {

template <class Field>
std::vector<typename Field::value_type> to_vector(const Field& field) {
  return {field.begin(), field.end()};
}

template <class Message>
ArrayType type_of(const Message& message) {
  if (message.dtype() == v1::DTYPE_UNSPECIFIED) reject("the dtype is not set");
  if (!v1::Dtype_IsValid(message.dtype())) {
    reject("there is no dtype {}", static_cast<int>(message.dtype()));
  }
  return {static_cast<Dtype>(message.dtype()), to_vector(message.shape())};
}

Array array_of(ArrayType type, const std::string& data) {
  const std::span<const std::byte> bytes = bytes_of(data);
  return {std::move(type), {bytes.begin(), bytes.end()}};
}

Attribute attribute_of(const std::string& name, const v1::Attribute& message) {
  switch (message.value_case()) {
    case v1::Attribute::kFlag: return message.flag();
    case v1::Attribute::kInteger: return message.integer();
    case v1::Attribute::kReal: return message.real();
    case v1::Attribute::kText: return message.text();
    case v1::Attribute::kIntegers: return to_vector(message.integers().values());
    case v1::Attribute::kReals: return to_vector(message.reals().values());
    case v1::Attribute::kIntegerLists: {
      IntegerLists lists;
      for (const v1::IntegerList& list : message.integer_lists().lists())
        lists.push_back(to_vector(list.values()));
      return lists;
    }
    case v1::Attribute::VALUE_NOT_SET: break;
  }
  reject("attribute {} has no value", quote(name));
}

Scalar scalar_of(const v1::Scalar& message) {
  switch (message.value_case()) {
    case v1::Scalar::kFlag: return message.flag();
    case v1::Scalar::kInteger: return message.integer();
    case v1::Scalar::kUnsignedInteger: return message.unsigned_integer();
    case v1::Scalar::kReal: return message.real();
    case v1::Scalar::VALUE_NOT_SET: break;
  }
  reject("a scalar has no value");
}

Operand source_of(const v1::Operand& operand) {
  switch (operand.source_case()) {
    case v1::Operand::kName: return operand.name();
    case v1::Operand::kArray: return array_of(type_of(operand.array()), operand.array().data());
    case v1::Operand::kScalar: return scalar_of(operand.scalar());
    case v1::Operand::SOURCE_NOT_SET: break;
  }
  reject("an operand is empty");
}

Range range_of(const v1::Range& message) {
  return {message.has_start() ? std::optional(message.start()) : std::nullopt,
          message.has_stop() ? std::optional(message.stop()) : std::nullopt,
          message.has_step() ? message.step() : 1};
}

Arity arity_of(const v1::Arity& message) { return {message.min(), message.max()}; }

Error error_of(int code, const std::string& message) {
  const bool is_standard = code > grpc::OK && code <= grpc::UNAUTHENTICATED;
  return {is_standard ? static_cast<ErrorCode>(code) : ErrorCode::kUnknown, message};
}

}  // namespace

Error decode(const grpc::Status& status) {
  return error_of(status.error_code(), status.error_message());
}

Error decode(const v1::Failure& failure) { return error_of(failure.code(), failure.message()); }

ArraySpec decode(const v1::ArraySpec& spec) {
  try {
    ArrayType type = type_of(spec);
    return {spec.name(), std::move(type), spec.column_major()};
  } catch (const Error& error) {
    throw error.within("array " + quote(spec.name()));
  }
}

ArrayInfo decode(const v1::ArrayInfo& info) {
  return {info.name(),
          type_of(info),
          info.version(),
          info.device(),
          info.has_ttl_seconds() ? std::optional(info.ttl_seconds()) : std::nullopt,
          info.scratch()};
}

GroupInfo decode(const v1::GroupInfo& info) {
  return {info.name(), info.array_count(), info.size_bytes(), info.version()};
}

Lifetime decode(const v1::Lifetime& lifetime) {
  return {lifetime.has_ttl_seconds() ? std::optional(lifetime.ttl_seconds()) : std::nullopt,
          lifetime.session()};
}

RequestId decode(const v1::RequestId& id) { return {id.text(), id.age_seconds()}; }

Deletion decode(const v1::DeleteRequest& deletion) {
  return {
      to_vector(deletion.names()),
      {deletion.missing_ok(), decode_all(deletion.preconditions()), decode(deletion.request_id())}};
}

Expectation decode(const v1::WaitRequest& expectation) {
  return {expectation.name(), expectation.newer_than(), expectation.groups(), expectation.arrays(),
          expectation.contributions()};
}

Arrival decode(const v1::WaitResponse& arrival) {
  return {arrival.version(), to_vector(arrival.names())};
}

Precondition decode(const v1::Precondition& precondition) {
  return {precondition.name(), precondition.version()};
}

PutOptions decode(const v1::PutOptions& options) {
  return {options.device(),
          options.replace_group(),
          decode_all(options.preconditions()),
          decode_all(options.ops()),
          to_vector(options.temporaries()),
          decode(options.lifetime()),
          decode(options.request_id())};
}

Index decode(const v1::Index& index) {
  switch (index.kind_case()) {
    case v1::Index::kAt: return index.at();
    case v1::Index::kRange: return range_of(index.range());
    case v1::Index::kNewAxis: return NewAxis{};
    case v1::Index::kEllipsis: return Ellipsis{};
    case v1::Index::KIND_NOT_SET: break;
  }
  reject("an index is empty");
}

ViewStep decode(const v1::ViewStep& step) {
  switch (step.kind_case()) {
    case v1::ViewStep::kSubscript: return Subscript{decode_all(step.subscript().indices())};
    case v1::ViewStep::kTranspose: return Transpose{to_vector(step.transpose().values())};
    case v1::ViewStep::kReshape: return Reshape{to_vector(step.reshape().values())};
    case v1::ViewStep::KIND_NOT_SET: break;
  }
  reject("a step of a view is empty");
}

Operand decode(const v1::Operand& operand) {
  return source_of(operand).with_view(decode_all(operand.view()));
}

Op decode(const v1::Op& op) {
  try {
    Op decoded{.name = op.name(), .device = op.device()};
    decoded.inputs = decode_all(op.inputs());
    decoded.outputs = decode_all(op.outputs());
    for (const auto& [name, value] : op.attributes()) {
      decoded.attributes.emplace(name, attribute_of(name, value));
    }
    return decoded;
  } catch (const Error& error) {
    throw error.within("op " + quote(op.name()));
  }
}

Request decode(const v1::ExecuteRequest& request) {
  return {decode_all(request.ops()),           to_vector(request.temporaries()),
          decode_all(request.preconditions()), to_vector(request.fetch()),
          decode(request.lifetime()),          decode(request.request_id())};
}

Query decode(const v1::GetRequest& request) {
  return {request.name(), decode_all(request.ops()), to_vector(request.temporaries())};
}

OpReport decode(const v1::OpReport& report) {
  return {to_vector(report.devices()), static_cast<Route>(report.route()), report.peer_bytes(),
          report.staged_bytes()};
}

FetchedArray decode(const v1::FetchedArray& fetched) {
  return {decode(fetched.info()), array_of(type_of(fetched.info()), fetched.data())};
}

Response decode(const v1::ExecuteResponse& response) {
  Response decoded{response.version(), decode_all(response.reports()),
                   decode_all(response.fetched())};
  for (OpReport& report : decoded.reports) report.version = decoded.version;
  return decoded;
}

DeviceInfo decode(const v1::DeviceInfo& info) {
  return {info.name(), info.description(), info.memory_used_bytes(), info.memory_limit_bytes()};
}

LinkInfo decode(const v1::LinkInfo& info) {
  return {info.device(), info.peer(), static_cast<LinkState>(info.state())};
}

ServerInfo decode(const v1::GetServerInfoResponse& info) {
  return {info.version(),     decode_all(info.devices()), decode_all(info.links()),
          info.array_count(), info.read_only(),           info.prefix()};
}

SnapshotInfo decode(const v1::SnapshotResponse& info) {
  return {info.version(), info.array_count(), info.size_bytes(), info.written_array_count(),
          info.written_bytes()};
}

OpStats decode(const v1::OpStats& stats) {
  return {stats.op(),
          stats.device(),
          static_cast<Route>(stats.route()),
          stats.count(),
          stats.queue_seconds(),
          stats.transfer_seconds(),
          stats.compute_seconds()};
}

Stats decode(const v1::GetStatsResponse& stats) {
  return {stats.uptime_seconds(), stats.calls_in_progress(),
          stats.waits(),          {stats.bytes_by_path().begin(), stats.bytes_by_path().end()},
          stats.spilled_bytes(),  stats.recalled_bytes(),
          stats.host_fallbacks(), decode_all(stats.ops())};
}

AttributeInfo decode(const v1::AttributeInfo& info) {
  return {info.name(), static_cast<AttributeType>(info.type()), info.summary()};
}

OpInfo decode(const v1::OpInfo& info) {
  return {info.name(),
          info.summary(),
          arity_of(info.inputs()),
          arity_of(info.outputs()),
          decode_all(info.attributes()),
          info.category()};
}

}  // namespace tensorhold::wire
