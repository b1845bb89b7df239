#include "tensorhold/client.h"

#include <sys/mman.h>

#include <algorithm>
#include <iterator>
#include <new>
#include <utility>

#include "client/cpp/connection.h"
#include "client/cpp/names.h"
#include "client/cpp/transfers.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "proto/in_arena.h"

namespace tensorhold {
namespace {

using Stub = Connection::Stub;

template <class Data>
Version upload_from(Connection& connection, std::span<const ArraySpec> arrays, const Data& data,
                    const PutOptions& options) {
  for (const ArraySpec& spec : arrays) check_array_name(spec.name);
  check_names(options.ops);
  v1::PutOptions encoded = wire::encode(options);
  Version version = 0;
  connection.persist([&](Attempt& attempt) {
    attempt.stamp(*encoded.mutable_request_id());
    version = send_upload({connection, attempt, encoded, arrays}, data);
  });
  return version;
}

/// Left untouched, so that the threads of a download share the work of faulting it in.
std::shared_ptr<std::byte> allocate_ordinary(std::size_t size) {
  constexpr std::size_t kHugePage = 2 * kMiB;
  const bool is_huge = size >= 2 * kHugePage;
  const std::align_val_t alignment{is_huge ? kHugePage : alignof(std::max_align_t)};
  auto* data = static_cast<std::byte*>(operator new(size, alignment, std::nothrow));
  if (data == nullptr) fail(ErrorCode::kResourceExhausted, "cannot allocate {} bytes", size);
  if (is_huge) madvise(data, size, MADV_HUGEPAGE);  // Only a hint, so a refusal is no error.
  return {data, [alignment](std::byte* freed) { operator delete(freed, alignment); }};
}

/// Reads an array or a group into memory, with its name taken off the front of each name.
Group get_all(const Client& client, const Query& query) {
  std::map<std::string, Loan> memory;
  const std::vector<ArrayInfo> arrays = client.get(query, [&](const ArrayInfo& info) {
    Loan& loan = memory[info.name] = {};
    const std::shared_ptr<std::byte> data = allocate_ordinary(info.type.size_bytes());
    const WritableBytes bytes(data.get(), info.type.size_bytes());
    loan = {bytes, data};
    return bytes;
  });
  Group group;
  for (const ArrayInfo& info : arrays) {
    group.emplace(info.name.substr(query.name.size()),
                  Array::borrow(info.type, memory.at(info.name)));
  }
  return group;
}

v1::StatResponse stat_of(Connection& connection, const std::string& name) {
  v1::StatRequest request;
  request.set_name(name);
  return connection.call(&Stub::Stat, request);
}

}  // namespace

PutOptions contribution_to(const std::string& sum, double weight, const std::string& contributor) {
  Op op{"contribute", {kContribution}, {sum}, {{"weight", weight}}};
  if (!contributor.empty()) op.attributes.emplace("contributor", contributor);
  return {.ops = {std::move(op)}, .temporaries = {kContribution}};
}

Client::Client(const std::string& address, const ClientOptions& options)
    : connection_(std::make_shared<Connection>(address, options)) {}

Version Client::put(const std::string& name, const Array& array, const PutOptions& options) const {
  const ArraySpec spec{name, array.type()};
  return upload_from(*connection_, std::span(&spec, 1), ReadableTape(array.bytes()), options);
}

Version Client::put_group(const std::string& name, const Group& members, PutOptions options) const {
  check_group_name(name);
  options.replace_group = name;
  std::vector<ArraySpec> specs;
  ReadableTape data;
  for (const auto& [member, array] : members) {
    specs.push_back({name + member, array.type()});
    data.append(array.bytes());
  }
  return upload_from(*connection_, specs, data, options);
}

Version Client::contribute(const std::string& sum, const Group& model, double weight,
                           const std::string& contributor) const {
  return put_group(kContribution, model, contribution_to(sum, weight, contributor));
}

Array Client::get(const std::string& name) const {
  check_array_name(name);
  return std::move(get_all(*this, {name}).begin()->second);
}

Group Client::get_group(const std::string& name) const {
  check_group_name(name);
  return get_all(*this, {name});
}

ArrayInfo Client::get(const std::string& name, Dtype dtype, std::span<std::byte> bytes) const {
  check_array_name(name);
  const auto place = [&](const ArrayInfo& info) {
    if (info.type.dtype() != dtype) {
      reject("{} is {}, and its buffer holds {}", quote(name), to_string(info.type),
             to_string(dtype));
    }
    return bytes;
  };
  return get(Query{name}, place).at(0);
}

std::vector<ArrayInfo> Client::get(const Query& query, const Placer& place) const {
  check_names(query);
  std::vector<ArrayInfo> arrays;
  connection_->persist([&](const Attempt& attempt) {
    arrays = receive_download({*connection_, attempt.deadline, query}, place);
  });
  return arrays;
}

Allocation Client::allocate(std::size_t size_bytes) const {
  std::shared_ptr<Region> region;
  if (size_bytes > 0) {
    connection_->persist([&](const Attempt& attempt) {
      region = connection_->regions().allocate(size_bytes, attempt.deadline);
    });
  }
  if (!region) return {allocate_ordinary(size_bytes), size_bytes, false};
  return {{region, region->bytes().data()}, size_bytes, true};
}

Pipeline Client::pipeline() const {
  info();  // A pipeline has no retries, so an ordinary call first sees that the server answers.
  return Pipeline(connection_);
}

OpReport Client::run(std::string op, std::vector<Operand> inputs, std::vector<Operand> outputs,
                     Attributes attributes, std::string device) const {
  Request request;
  request.ops.push_back({std::move(op), std::move(inputs), std::move(outputs),
                         std::move(attributes), std::move(device)});
  return execute(request).reports.at(0);
}

Version Client::assign(Operand output, const Expression& value) const {
  return execute(value.assign_to(std::move(output))).version;
}

Array Client::evaluate(const Expression& value) const {
  const Query query = value.query();
  if (is_group(query.name)) reject("the expression is a group; get its query instead");
  return std::move(get_all(*this, query).begin()->second);
}

Response Client::execute(const Request& request) const {
  check_names(request);
  const wire::InArena<v1::ExecuteRequest> message;
  const wire::InArena<v1::ExecuteResponse> response;
  wire::encode(request, *message);
  connection_->call(&Stub::Execute, *message, *response);
  return wire::decode(*response);
}

Version Client::rename(const std::string& from, const std::string& to) const {
  return execute({.ops = {{"rename", {from}, {to}}}}).version;
}

std::size_t Client::remove(const std::vector<std::string>& names,
                           const DeleteOptions& options) const {
  for (const std::string& name : names) check_name(name);
  return connection_->call(&Stub::Delete, wire::encode(Deletion{names, options})).deleted_count();
}

Arrival Client::wait(const Expectation& expectation,
                     std::optional<std::chrono::milliseconds> timeout) const {
  check_name(expectation.name);
  try {
    return wire::decode(connection_->call(&Stub::Wait, wire::encode(expectation), timeout));
  } catch (const Error& error) {
    throw error.within("waiting for " + quote(expectation.name));
  }
}

Lifetime Client::scratch() const { return {.session = connection_->session()}; }

SnapshotInfo Client::snapshot() const {
  return wire::decode(connection_->call(&Stub::Snapshot, v1::SnapshotRequest()));
}

Stats Client::stats() const {
  return wire::decode(connection_->call(&Stub::GetStats, v1::GetStatsRequest()));
}

ArrayInfo Client::stat(const std::string& name) const {
  check_array_name(name);
  return wire::decode(stat_of(*connection_, name).array());
}

GroupInfo Client::stat_group(const std::string& name) const {
  check_group_name(name);
  return wire::decode(stat_of(*connection_, name).group());
}

std::vector<ArrayInfo> Client::list(const std::string& prefix) const {
  if (!prefix.empty()) check_name(prefix);
  v1::ListRequest request;
  request.set_prefix(prefix);
  std::vector<ArrayInfo> arrays;
  connection_->persist([&](const Attempt& attempt) {
    arrays.clear();
    grpc::ClientContext context;
    context.set_deadline(attempt.deadline);
    const auto reader = connection_->stub().List(&context, request);
    for (v1::ListResponse message; reader->Read(&message);) {
      std::ranges::move(wire::decode_all(message.arrays()), std::back_inserter(arrays));
    }
    check_status(reader->Finish());
  });
  return arrays;
}

ServerInfo Client::info() const {
  return wire::decode(connection_->call(&Stub::GetServerInfo, v1::GetServerInfoRequest()));
}

std::vector<OpInfo> Client::ops() const {
  return wire::decode_all(connection_->call(&Stub::ListOps, v1::ListOpsRequest()).ops());
}

Version Client::put(std::span<const ArraySpec> arrays, const ByteSource& source,
                    const PutOptions& options) const {
  return upload_from(*connection_, arrays, source, options);
}

void Client::get(const Query& query, const Receiver& receive) const {
  check_names(query);
  connection_->persist([&](const Attempt& attempt) {
    receive_download({*connection_, attempt.deadline, query}, receive);
  });
}

}  // namespace tensorhold
