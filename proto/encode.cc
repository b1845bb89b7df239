#include <variant>

#include "proto/wire.h"

namespace tensorhold::wire {
namespace {

// The enums of engine/core have the contract's values; a test pins each of them.

template <class Values, class Field>
void assign(const Values& values, Field* field) {
  field->Assign(values.begin(), values.end());
}

template <class Message>
void set_type(const ArrayType& type, Message& message) {
  message.set_dtype(static_cast<v1::Dtype>(type.dtype()));
  assign(type.shape(), message.mutable_shape());
}

struct AttributeEncoder {
  v1::Attribute& message;

  void operator()(bool value) const { message.set_flag(value); }
  void operator()(std::int64_t value) const { message.set_integer(value); }
  void operator()(double value) const { message.set_real(value); }
  void operator()(const std::string& value) const { message.set_text(value); }
  void operator()(const Integers& values) const {
    assign(values, message.mutable_integers()->mutable_values());
  }
  void operator()(const Reals& values) const {
    assign(values, message.mutable_reals()->mutable_values());
  }
  void operator()(const IntegerLists& lists) const {
    v1::IntegerLists& field = *message.mutable_integer_lists();
    for (const Integers& values : lists) assign(values, field.add_lists()->mutable_values());
  }
};

struct ScalarEncoder {
  v1::Scalar& message;

  void operator()(bool value) const { message.set_flag(value); }
  void operator()(std::int64_t value) const { message.set_integer(value); }
  void operator()(std::uint64_t value) const { message.set_unsigned_integer(value); }
  void operator()(double value) const { message.set_real(value); }
};

struct IndexEncoder {
  v1::Index& message;

  void operator()(std::int64_t at) const { message.set_at(at); }
  void operator()(NewAxis /*index*/) const { message.mutable_new_axis(); }
  void operator()(Ellipsis /*index*/) const { message.mutable_ellipsis(); }
  void operator()(const Range& range) const {
    message.mutable_range()->set_step(range.step);
    if (range.start) message.mutable_range()->set_start(*range.start);
    if (range.stop) message.mutable_range()->set_stop(*range.stop);
  }
};

struct StepEncoder {
  v1::ViewStep& message;

  void operator()(const Subscript& step) const {
    encode_all(step.indices, message.mutable_subscript()->mutable_indices());
  }
  void operator()(const Transpose& step) const {
    assign(step.axes, message.mutable_transpose()->mutable_values());
  }
  void operator()(const Reshape& step) const {
    assign(step.shape, message.mutable_reshape()->mutable_values());
  }
};

void set_arity(Arity arity, v1::Arity& message) {
  message.set_min(arity.min);
  message.set_max(arity.max);
}

}  // namespace

grpc::Status encode(const Error& error) {
  return {static_cast<grpc::StatusCode>(error.code()), error.what()};
}

v1::Failure encode_failure(const Error& error) {
  v1::Failure message;
  message.set_code(static_cast<int>(error.code()));
  message.set_message(error.what());
  return message;
}

v1::ArraySpec encode(const ArraySpec& spec) {
  v1::ArraySpec message;
  message.set_name(spec.name);
  set_type(spec.type, message);
  message.set_column_major(spec.column_major);
  return message;
}

v1::ArrayInfo encode(const ArrayInfo& info) {
  v1::ArrayInfo message;
  message.set_name(info.name);
  set_type(info.type, message);
  message.set_size_bytes(info.type.size_bytes());
  message.set_version(info.version);
  message.set_device(info.device);
  if (info.ttl_seconds) message.set_ttl_seconds(*info.ttl_seconds);
  message.set_scratch(info.scratch);
  return message;
}

v1::GroupInfo encode(const GroupInfo& info) {
  v1::GroupInfo message;
  message.set_name(info.name);
  message.set_array_count(info.array_count);
  message.set_size_bytes(info.size_bytes);
  message.set_version(info.version);
  return message;
}

v1::Lifetime encode(const Lifetime& lifetime) {
  v1::Lifetime message;
  if (lifetime.ttl_seconds) message.set_ttl_seconds(*lifetime.ttl_seconds);
  message.set_session(lifetime.session);
  return message;
}

v1::RequestId encode(const RequestId& id) {
  v1::RequestId message;
  message.set_text(id.text);
  message.set_age_seconds(id.age_seconds);
  return message;
}

v1::DeleteRequest encode(const Deletion& deletion) {
  v1::DeleteRequest message;
  assign(deletion.names, message.mutable_names());
  message.set_missing_ok(deletion.options.missing_ok);
  *message.mutable_request_id() = encode(deletion.options.request_id);
  encode_all(deletion.options.preconditions, message.mutable_preconditions());
  return message;
}

v1::WaitRequest encode(const Expectation& expectation) {
  v1::WaitRequest message;
  message.set_name(expectation.name);
  message.set_newer_than(expectation.newer_than);
  message.set_groups(expectation.groups);
  message.set_arrays(expectation.arrays);
  message.set_contributions(expectation.contributions);
  return message;
}

v1::WaitResponse encode(const Arrival& arrival) {
  v1::WaitResponse message;
  message.set_version(arrival.version);
  assign(arrival.names, message.mutable_names());
  return message;
}

v1::Precondition encode(const Precondition& precondition) {
  v1::Precondition message;
  message.set_name(precondition.name);
  message.set_version(precondition.version);
  return message;
}

v1::PutOptions encode(const PutOptions& options) {
  v1::PutOptions message;
  message.set_device(options.device);
  message.set_replace_group(options.replace_group);
  encode_all(options.preconditions, message.mutable_preconditions());
  encode_all(options.ops, message.mutable_ops());
  assign(options.temporaries, message.mutable_temporaries());
  *message.mutable_lifetime() = encode(options.lifetime);
  *message.mutable_request_id() = encode(options.request_id);
  return message;
}

v1::Index encode(const Index& index) {
  v1::Index message;
  std::visit(IndexEncoder{message}, index);
  return message;
}

v1::ViewStep encode(const ViewStep& step) {
  v1::ViewStep message;
  std::visit(StepEncoder{message}, step);
  return message;
}

void encode(const Operand& operand, v1::Operand& message) {
  if (const Array* array = operand.array()) {
    set_type(array->type(), *message.mutable_array());
    message.mutable_array()->set_data(array->bytes().data(), array->bytes().size());
  } else if (const Scalar* scalar = operand.scalar()) {
    std::visit(ScalarEncoder{*message.mutable_scalar()}, *scalar);
  } else {
    message.set_name(*operand.name());
  }
  encode_all(operand.view(), message.mutable_view());
}

void encode(const Op& op, v1::Op& message) {
  message.set_name(op.name);
  encode_all(op.inputs, message.mutable_inputs());
  encode_all(op.outputs, message.mutable_outputs());
  for (const auto& [name, value] : op.attributes) {
    std::visit(AttributeEncoder{(*message.mutable_attributes())[name]}, value);
  }
  if (!op.device.empty()) message.set_device(op.device);
}

void encode(const Request& request, v1::ExecuteRequest& message) {
  encode_all(request.ops, message.mutable_ops());
  assign(request.temporaries, message.mutable_temporaries());
  encode_all(request.preconditions, message.mutable_preconditions());
  assign(request.fetch, message.mutable_fetch());
  *message.mutable_lifetime() = encode(request.lifetime);
  *message.mutable_request_id() = encode(request.request_id);
}

v1::GetRequest encode(const Query& query) {
  v1::GetRequest message;
  message.set_name(query.name);
  encode_all(query.ops, message.mutable_ops());
  assign(query.temporaries, message.mutable_temporaries());
  return message;
}

void encode(const OpReport& report, v1::OpReport& message) {
  assign(report.devices, message.mutable_devices());
  message.set_route(static_cast<v1::Route>(report.route));
  message.set_peer_bytes(report.peer_bytes);
  message.set_staged_bytes(report.staged_bytes);
}

void encode(const FetchedArray& fetched, v1::FetchedArray& message) {
  *message.mutable_info() = encode(fetched.info);
  message.set_data(fetched.array.bytes().data(), fetched.array.bytes().size());
}

void encode(const Response& response, v1::ExecuteResponse& message) {
  message.set_version(response.version);
  encode_all(response.reports, message.mutable_reports());
  encode_all(response.fetched, message.mutable_fetched());
}

v1::DeviceInfo encode(const DeviceInfo& info) {
  v1::DeviceInfo message;
  message.set_name(info.name);
  message.set_description(info.description);
  message.set_memory_used_bytes(info.memory_used_bytes);
  message.set_memory_limit_bytes(info.memory_limit_bytes);
  return message;
}

v1::LinkInfo encode(const LinkInfo& info) {
  v1::LinkInfo message;
  message.set_device(info.device);
  message.set_peer(info.peer);
  message.set_state(static_cast<v1::LinkState>(info.state));
  return message;
}

v1::GetServerInfoResponse encode(const ServerInfo& info) {
  v1::GetServerInfoResponse message;
  message.set_version(info.version);
  encode_all(info.devices, message.mutable_devices());
  encode_all(info.links, message.mutable_links());
  message.set_array_count(info.array_count);
  message.set_read_only(info.read_only);
  message.set_prefix(info.prefix);
  return message;
}

v1::SnapshotResponse encode(const SnapshotInfo& info) {
  v1::SnapshotResponse message;
  message.set_version(info.version);
  message.set_array_count(info.array_count);
  message.set_size_bytes(info.size_bytes);
  message.set_written_array_count(info.written_array_count);
  message.set_written_bytes(info.written_bytes);
  return message;
}

v1::OpStats encode(const OpStats& stats) {
  v1::OpStats message;
  message.set_op(stats.op);
  message.set_device(stats.device);
  message.set_route(static_cast<v1::Route>(stats.route));
  message.set_count(stats.count);
  message.set_queue_seconds(stats.queue_seconds);
  message.set_transfer_seconds(stats.transfer_seconds);
  message.set_compute_seconds(stats.compute_seconds);
  return message;
}

v1::GetStatsResponse encode(const Stats& stats) {
  v1::GetStatsResponse message;
  message.set_uptime_seconds(stats.uptime_seconds);
  message.set_calls_in_progress(stats.calls_in_progress);
  message.set_waits(stats.waits);
  message.mutable_bytes_by_path()->insert(stats.bytes_by_path.begin(), stats.bytes_by_path.end());
  message.set_spilled_bytes(stats.spilled_bytes);
  message.set_recalled_bytes(stats.recalled_bytes);
  message.set_host_fallbacks(stats.host_fallbacks);
  encode_all(stats.ops, message.mutable_ops());
  return message;
}

v1::AttributeInfo encode(const AttributeInfo& info) {
  v1::AttributeInfo message;
  message.set_name(info.name);
  message.set_type(static_cast<v1::AttributeType>(info.type));
  message.set_summary(info.summary);
  return message;
}

v1::OpInfo encode(const OpInfo& info) {
  v1::OpInfo message;
  message.set_name(info.name);
  message.set_summary(info.summary);
  message.set_category(info.category);
  set_arity(info.inputs, *message.mutable_inputs());
  set_arity(info.outputs, *message.mutable_outputs());
  encode_all(info.attributes, message.mutable_attributes());
  return message;
}

}  // namespace tensorhold::wire
